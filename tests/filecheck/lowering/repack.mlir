// Runtime weights get a kernel that packs them on the device. Constant ones are packed here.
// RUN: gpu-opt --compile=target=intel --split-input-file --elide-constants %s | filecheck %s

// CHECK-LABEL: opencl.program
// CHECK: opencl.input %[[X:\w+]] port "x"
// CHECK: opencl.input %[[W:\w+]] port "w"
// CHECK: opencl.dispatch %{{\w+}}, %[[W]], {{.*}}%[[PACKED:\w+]] groups {{.*}} choice "repack"
// CHECK: opencl.dispatch %{{\w+}}, %[[X]], %[[PACKED]], %{{\w+}} groups {{.*}} choice "tconv_4x4,
func.func @main(%x: tensor<1x5x5x6xf32>, %w: tensor<9x4x4x6xf32>) -> tensor<1x10x10x9xf32> {
  %y = tflgpu.transpose_conv2d %x, %w strides [2, 2] pads [1, 1, 1, 1]
      : (tensor<1x5x5x6xf32>, tensor<9x4x4x6xf32>) -> tensor<1x10x10x9xf32>
  func.return %y : tensor<1x10x10x9xf32>
}

// -----

// Both channel counts are padded to whole vectors: 12 x 4 x 4 x 8 floats.
// CHECK-LABEL: opencl.program
// CHECK: opencl.data elided 6144
// CHECK-NOT: repack
// CHECK: opencl.dispatch {{.*}} choice "tconv_4x4,
func.func @main(%x: tensor<1x5x5x6xf32>) -> tensor<1x10x10x9xf32> {
  %w = tflgpu.constant dense<0.5> : tensor<9x4x4x6xf32>
  %y = tflgpu.transpose_conv2d %x, %w strides [2, 2] pads [1, 1, 1, 1]
      : (tensor<1x5x5x6xf32>, tensor<9x4x4x6xf32>) -> tensor<1x10x10x9xf32>
  func.return %y : tensor<1x10x10x9xf32>
}
