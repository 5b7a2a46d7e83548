builtin.module {
  func.func @main(%x: tensor<1x16xf32>) -> tensor<1x40xf32> {
    %w = tflgpu.constant dense<external "external.safetensors" "145bf2a9b0c6c209b6f61ef719148a1e"> : tensor<8x16xf32>
    %q = tflgpu.quantized_constant bits 8 block 320 scales "0x0000003F" value external "external.safetensors" "c69165e01bcd1c1d123e31b056485e35" : () -> tensor<40x8xf32>
    %h = tflgpu.fully_connected %x, %w : (tensor<1x16xf32>, tensor<8x16xf32>) -> tensor<1x8xf32>
    %y = tflgpu.fully_connected %h, %q : (tensor<1x8xf32>, tensor<40x8xf32>) -> tensor<1x40xf32>
    func.return %y : tensor<1x40xf32>
  }
}
