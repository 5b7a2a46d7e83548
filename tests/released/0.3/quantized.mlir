builtin.module {
  func.func @main(%x: tensor<1x4x4x4x!tflgpu.quant<i8, 0.5:-3>>) -> tensor<1x4x4x2x!tflgpu.quant<i8, 0.125:7>> {
    %weights = tflgpu.constant dense<[[[[1, -2, 3, 0]]], [[[0, 1, -1, 2]]]]> : tensor<2x1x1x4x!tflgpu.quant<i8:0, {0.5, 0.25}>>
    %y = tflgpu.conv2d %x, %weights : (tensor<1x4x4x4x!tflgpu.quant<i8, 0.5:-3>>, tensor<2x1x1x4x!tflgpu.quant<i8:0, {0.5, 0.25}>>) -> tensor<1x4x4x2x!tflgpu.quant<i8, 0.125:7>>
    func.return %y : tensor<1x4x4x2x!tflgpu.quant<i8, 0.125:7>>
  }
}
