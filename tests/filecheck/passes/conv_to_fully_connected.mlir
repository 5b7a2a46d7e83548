// RUN: gpu-opt --conv-to-fully-connected --remarks %s 2> %t | filecheck %s
// RUN: filecheck %s --check-prefix=REMARK < %t

// CHECK-LABEL: @one_pixel(
func.func @one_pixel(%x: tensor<2x1x1x2xf32>, %b: tensor<3xf32>) -> tensor<2x1x1x3xf32> {
  // CHECK-NEXT{LITERAL}: %w = tflgpu.constant dense<[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]>
  // CHECK-NEXT: %y = tflgpu.fully_connected %x, %w, %b : {{.*}} -> tensor<2x1x1x3xf32>
  %w = tflgpu.constant dense<[[[[1.0, 2.0]]], [[[3.0, 4.0]]], [[[5.0, 6.0]]]]> : tensor<3x1x1x2xf32>
  %y = tflgpu.conv2d %x, %w, %b
      : (tensor<2x1x1x2xf32>, tensor<3x1x1x2xf32>, tensor<3xf32>) -> tensor<2x1x1x3xf32>
  func.return %y : tensor<2x1x1x3xf32>
}

// CHECK-LABEL: @more_pixels(
func.func @more_pixels(%x: tensor<1x2x1x2xf32>) -> tensor<1x1x1x3xf32> {
  // CHECK: tflgpu.conv2d
  %w = tflgpu.constant dense<1.0> : tensor<3x1x1x2xf32>
  %y = tflgpu.conv2d %x, %w strides [2, 2]
      : (tensor<1x2x1x2xf32>, tensor<3x1x1x2xf32>) -> tensor<1x1x1x3xf32>
  func.return %y : tensor<1x1x1x3xf32>
}

// CHECK-LABEL: @padded(
func.func @padded(%x: tensor<1x1x1x2xf32>) -> tensor<1x1x1x3xf32> {
  // CHECK: tflgpu.conv2d
  // REMARK: 'tflgpu.conv2d' is not made fully connected: it has padding
  %w = tflgpu.constant dense<1.0> : tensor<3x1x1x2xf32>
  %y = tflgpu.conv2d %x, %w strides [2, 2] pads [1, 0, 0, 0]
      : (tensor<1x1x1x2xf32>, tensor<3x1x1x2xf32>) -> tensor<1x1x1x3xf32>
  func.return %y : tensor<1x1x1x3xf32>
}

// CHECK-LABEL: @grouped(
func.func @grouped(%x: tensor<1x1x1x4xf32>) -> tensor<1x1x1x2xf32> {
  // CHECK: tflgpu.conv2d
  // REMARK: is not made fully connected: it has 2 groups
  %w = tflgpu.constant dense<1.0> : tensor<2x1x1x2xf32>
  %y = tflgpu.conv2d %x, %w : (tensor<1x1x1x4xf32>, tensor<2x1x1x2xf32>) -> tensor<1x1x1x2xf32>
  func.return %y : tensor<1x1x1x2xf32>
}

// CHECK-LABEL: @runtime_weights(
func.func @runtime_weights(%x: tensor<1x1x1x2xf32>, %w: tensor<3x1x1x2xf32>)
    -> tensor<1x1x1x3xf32> {
  // CHECK-NEXT: tflgpu.conv2d
  // REMARK: is not made fully connected: its weights are not constant
  %y = tflgpu.conv2d %x, %w : (tensor<1x1x1x2xf32>, tensor<3x1x1x2xf32>) -> tensor<1x1x1x3xf32>
  func.return %y : tensor<1x1x1x3xf32>
}
