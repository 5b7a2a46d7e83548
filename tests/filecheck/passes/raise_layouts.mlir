// RUN: gpu-opt --raise-transformers %s | filecheck %s

// As PyTorch's converter writes a Conv1d and its activation.
// CHECK-LABEL: @activation_between_transposes(
func.func @activation_between_transposes(%x: tensor<1x1x5x2xf32>, %w: tensor<3x1x1x2xf32>)
    -> tensor<1x5x3xf32> {
  // CHECK-NEXT: %conv = tflgpu.conv2d
  // CHECK-NEXT: %[[GELU:.*]] = tflgpu.gelu %conv
  // CHECK-NEXT: tflgpu.reshape %[[GELU]]
  // CHECK-NEXT: func.return
  %conv = tflgpu.conv2d %x, %w : (tensor<1x1x5x2xf32>, tensor<3x1x1x2xf32>) -> tensor<1x1x5x3xf32>
  %planes = tflgpu.transpose %conv permutation [0, 3, 1, 2]
      : (tensor<1x1x5x3xf32>) -> tensor<1x3x1x5xf32>
  %rows = tflgpu.reshape %planes : (tensor<1x3x1x5xf32>) -> tensor<1x3x5xf32>
  %gelu = tflgpu.gelu %rows : (tensor<1x3x5xf32>) -> tensor<1x3x5xf32>
  %y = tflgpu.transpose %gelu permutation [0, 2, 1] : (tensor<1x3x5xf32>) -> tensor<1x5x3xf32>
  func.return %y : tensor<1x5x3xf32>
}

// CHECK-LABEL: @transpose_with_another_use(
func.func @transpose_with_another_use(%x: tensor<1x4x5x2xf32>, %w: tensor<3x1x1x2xf32>)
    -> (tensor<1x3x4x5xf32>, tensor<1x3x4x5xf32>) {
  // CHECK: tflgpu.gelu %planes
  %conv = tflgpu.conv2d %x, %w : (tensor<1x4x5x2xf32>, tensor<3x1x1x2xf32>) -> tensor<1x4x5x3xf32>
  %planes = tflgpu.transpose %conv permutation [0, 3, 1, 2]
      : (tensor<1x4x5x3xf32>) -> tensor<1x3x4x5xf32>
  %gelu = tflgpu.gelu %planes : (tensor<1x3x4x5xf32>) -> tensor<1x3x4x5xf32>
  func.return %gelu, %planes : tensor<1x3x4x5xf32>, tensor<1x3x4x5xf32>
}
