// The passes keep a quantised graph's bits, and expand-quantized spells it in integers.
// RUN: gpu-opt --optimize --remarks %s 2> %t | filecheck %s
// RUN: filecheck %s --check-prefix=REMARK < %t
// RUN: gpu-opt --optimize --expand-quantized --elide-constants %s | filecheck %s --check-prefix=INTEGERS
// RUN: gpu-opt --optimize --fuse-elementwise --select-kernels=target=mali --lower-to-opencl %s | filecheck %s --check-prefix=STEPS

// STEPS: opencl.dispatch {{.*}}conv_direct

// CHECK-NOT: tflgpu.pad
// CHECK: tflgpu.conv2d %x, %weights pads [1, 1, 1, 1]
// CHECK: tflgpu.mul
// CHECK: tflgpu.average_pool2d

// REMARK-DAG: 'tflgpu.mul' is not folded {{.*}}: it rounds to int8
// REMARK-DAG: is not made a mean: a mean of integers would round differently

// INTEGERS: @main(%x: tensor<1x4x4x2xi8>) -> tensor<1x1x1x2xi8>
// INTEGERS: tflgpu.conv2d {{.*}} zero_points [-3, 0] {{.*}} -> tensor<1x4x4x2xi32>
// INTEGERS: tflgpu.rescale {{.*}} zero_point 7 range [-128, 127]
// INTEGERS: tflgpu.mul
// INTEGERS: tflgpu.rescale {{.*}} zero_point 7 range [7, 13]
// INTEGERS-NEXT: tflgpu.lookup {{.*}} table elided
// INTEGERS-NOT: tflgpu.quant

func.func @main(%x: tensor<1x4x4x2x!tflgpu.quant<i8, 0.5:-3>>) -> tensor<1x1x1x2x!tflgpu.quant<i8, 1.0:7>> {
  %weights = tflgpu.constant dense<3> : tensor<2x3x3x2x!tflgpu.quant<i8:0, {0.5, 0.25}>>
  %gains = tflgpu.constant dense<[3, 5]> : tensor<2x!tflgpu.quant<i8, 0.5>>
  %padded = tflgpu.pad %x before [0, 1, 1, 0] after [0, 1, 1, 0]
      : (tensor<1x4x4x2x!tflgpu.quant<i8, 0.5:-3>>) -> tensor<1x6x6x2x!tflgpu.quant<i8, 0.5:-3>>
  %sums = tflgpu.conv2d %padded, %weights
      : (tensor<1x6x6x2x!tflgpu.quant<i8, 0.5:-3>>, tensor<2x3x3x2x!tflgpu.quant<i8:0, {0.5, 0.25}>>)
      -> tensor<1x4x4x2x!tflgpu.quant<i8, 1.0:7>>
  %scaled = tflgpu.mul %sums, %gains
      : (tensor<1x4x4x2x!tflgpu.quant<i8, 1.0:7>>, tensor<2x!tflgpu.quant<i8, 0.5>>)
      -> tensor<1x4x4x2x!tflgpu.quant<i8, 1.0:7>>
  %bounded = tflgpu.clamp %scaled min 0.0 max 6.0
      : (tensor<1x4x4x2x!tflgpu.quant<i8, 1.0:7>>) -> tensor<1x4x4x2x!tflgpu.quant<i8, 1.0:7>>
  %smooth = tflgpu.gelu %bounded
      : (tensor<1x4x4x2x!tflgpu.quant<i8, 1.0:7>>) -> tensor<1x4x4x2x!tflgpu.quant<i8, 1.0:7>>
  %y = tflgpu.average_pool2d %smooth window [4, 4]
      : (tensor<1x4x4x2x!tflgpu.quant<i8, 1.0:7>>) -> tensor<1x1x1x2x!tflgpu.quant<i8, 1.0:7>>
  func.return %y : tensor<1x1x1x2x!tflgpu.quant<i8, 1.0:7>>
}
