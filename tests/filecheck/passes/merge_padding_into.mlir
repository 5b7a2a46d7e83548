// RUN: gpu-opt --merge-padding=into=conv,add %s | filecheck %s
// RUN: gpu-opt --merge-padding=into=depthwise,pool %s | filecheck %s --check-prefix=OTHERS

// OTHERS: tflgpu.conv2d %p,
// OTHERS: tflgpu.depthwise_conv2d %a,
// OTHERS: tflgpu.max_pool2d %b
// OTHERS: tflgpu.add %wide, %u
// CHECK-LABEL: @main(
func.func @main(%x: tensor<1x3x3x4xf32>, %w: tensor<4x3x3x4xf32>, %v: tensor<1x3x3x4xf32>, %wide: tensor<1x3x3x7xf32>)
    -> tensor<1x3x3x7xf32> {
  // CHECK: tflgpu.conv2d %x,
  // CHECK: tflgpu.depthwise_conv2d %q,
  // CHECK: tflgpu.max_pool2d %r
  // CHECK: tflgpu.zero_extended_add %wide, %c
  %p = tflgpu.pad %x before [0, 1, 1, 0] after [0, 1, 1, 0]
      : (tensor<1x3x3x4xf32>) -> tensor<1x5x5x4xf32>
  %a = tflgpu.conv2d %p, %w : (tensor<1x5x5x4xf32>, tensor<4x3x3x4xf32>) -> tensor<1x3x3x4xf32>
  %q = tflgpu.pad %a before [0, 1, 1, 0] after [0, 1, 1, 0]
      : (tensor<1x3x3x4xf32>) -> tensor<1x5x5x4xf32>
  %b = tflgpu.depthwise_conv2d %q, %v
      : (tensor<1x5x5x4xf32>, tensor<1x3x3x4xf32>) -> tensor<1x3x3x4xf32>
  %r = tflgpu.pad %b before [0, 1, 1, 0] after [0, 1, 1, 0]
      : (tensor<1x3x3x4xf32>) -> tensor<1x5x5x4xf32>
  %c = tflgpu.max_pool2d %r window [3, 3] : (tensor<1x5x5x4xf32>) -> tensor<1x3x3x4xf32>
  %u = tflgpu.pad %c before [0, 0, 0, 0] after [0, 0, 0, 3]
      : (tensor<1x3x3x4xf32>) -> tensor<1x3x3x7xf32>
  %y = tflgpu.add %wide, %u : (tensor<1x3x3x7xf32>, tensor<1x3x3x7xf32>) -> tensor<1x3x3x7xf32>
  func.return %y : tensor<1x3x3x7xf32>
}
