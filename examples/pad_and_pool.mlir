// A zero pad, a convolution and a global average pool.
// Try: gpu-opt --merge-padding --pool-to-mean examples/pad_and_pool.mlir
func.func @main(%image: tensor<1x8x8x3xf32>) -> tensor<1x1x1x4xf32> {
  %weights = tflgpu.constant dense<0.25> : tensor<4x3x3x3xf32>
  %padded = tflgpu.pad %image before [0, 1, 1, 0] after [0, 1, 1, 0]
      : (tensor<1x8x8x3xf32>) -> tensor<1x10x10x3xf32>
  %features = tflgpu.conv2d %padded, %weights
      : (tensor<1x10x10x3xf32>, tensor<4x3x3x3xf32>) -> tensor<1x8x8x4xf32>
  %pooled = tflgpu.average_pool2d %features window [8, 8]
      : (tensor<1x8x8x4xf32>) -> tensor<1x1x1x4xf32>
  func.return %pooled : tensor<1x1x1x4xf32>
}
