// Layers whose kernels need many registers: `make offline MODELS=bench/register_hungry.mlir`.
func.func @main(%x: tensor<1x56x56x32xf32>) -> tensor<1x14x14x512xf32> {
  %five = tflgpu.constant dense<0.25> : tensor<1x5x5x96xf32>
  %three = tflgpu.constant dense<0.5> : tensor<1x3x3x96xf32>
  %dense = tflgpu.constant dense<0.125> : tensor<96x1x1x32xf32>
  %wide = tflgpu.constant dense<0.125> : tensor<512x2x2x96xf32>
  %a = tflgpu.conv2d %x, %dense
      : (tensor<1x56x56x32xf32>, tensor<96x1x1x32xf32>) -> tensor<1x56x56x96xf32>
  %b = tflgpu.depthwise_conv2d %a, %five pads [2, 2, 2, 2]
      : (tensor<1x56x56x96xf32>, tensor<1x5x5x96xf32>) -> tensor<1x56x56x96xf32>
  %c = tflgpu.depthwise_conv2d %b, %five strides [2, 2] pads [1, 1, 2, 2]
      : (tensor<1x56x56x96xf32>, tensor<1x5x5x96xf32>) -> tensor<1x28x28x96xf32>
  %d = tflgpu.depthwise_conv2d %c, %three strides [2, 2] pads [0, 0, 1, 1]
      : (tensor<1x28x28x96xf32>, tensor<1x3x3x96xf32>) -> tensor<1x14x14x96xf32>
  %e = tflgpu.conv2d %d, %wide dilations [2, 2] pads [1, 1, 1, 1]
      : (tensor<1x14x14x96xf32>, tensor<512x2x2x96xf32>) -> tensor<1x14x14x512xf32>
  func.return %e : tensor<1x14x14x512xf32>
}
