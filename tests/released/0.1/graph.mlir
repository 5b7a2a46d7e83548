// Written by hand. It doubles the sums of 3x3 windows, and also gives their means and best channel.
func.func @main(%image: tensor<1x4x5x2xf32>)
    -> (tensor<1x4x5x3xf32>, tensor<1x3xf32>, tensor<1x1xi32>) {
  %ones = tflgpu.constant dense<1.0> : tensor<3x3x3x2xf32>
  %bias = tflgpu.constant dense<[0.5, 40.0, -20.0]> : tensor<3xf32>
  %two = tflgpu.constant dense<2.0> : tensor<f32>
  %padded = tflgpu.pad %image before [0, 1, 1, 0] after [0, 1, 1, 0]
      : (tensor<1x4x5x2xf32>) -> tensor<1x6x7x2xf32>
  %sums = tflgpu.conv2d %padded, %ones, %bias {kernel = #tflgpu.kernel<conv_direct, rows = 2>}
      : (tensor<1x6x7x2xf32>, tensor<3x3x3x2xf32>, tensor<3xf32>) -> tensor<1x4x5x3xf32>
  %positive = tflgpu.relu %sums : (tensor<1x4x5x3xf32>) -> tensor<1x4x5x3xf32>
  %doubled = tflgpu.mul %positive, %two
      : (tensor<1x4x5x3xf32>, tensor<f32>) -> tensor<1x4x5x3xf32>
  %pooled = tflgpu.average_pool2d %doubled window [4, 5]
      : (tensor<1x4x5x3xf32>) -> tensor<1x1x1x3xf32>
  %means = tflgpu.reshape %pooled : (tensor<1x1x1x3xf32>) -> tensor<1x3xf32>
  %best = tflgpu.argmax %means axes [1] : (tensor<1x3xf32>) -> tensor<1x1xi32>
  func.return %doubled, %means, %best : tensor<1x4x5x3xf32>, tensor<1x3xf32>, tensor<1x1xi32>
}
