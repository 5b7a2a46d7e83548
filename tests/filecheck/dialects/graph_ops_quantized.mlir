// Quantised types, and the integer ops that they expand to, print as they parse.
// RUN: gpu-opt %s | filecheck %s
// RUN: gpu-opt --print-op-generic %s | gpu-opt | filecheck %s

// CHECK: dense<{{.*}}> : tensor<2x3x!tflgpu.quant<i4:0, {0.25, 1.0e-07}>>
// CHECK: tflgpu.requantize %x : (tensor<1x3xf32>) -> tensor<1x3x!tflgpu.quant<i8, 0.1:-3>>
// CHECK: tflgpu.softmax %y beta 0.5 : (tensor<1x2x!tflgpu.quant<i8, 2.0>>) -> tensor<1x2x!tflgpu.quant<i16, 3.0e-05>>
// CHECK: tflgpu.fully_connected %bytes, %plain zero_points [-3, 128] : (tensor<1x2xi8>, tensor<2x2xui8>) -> tensor<1x2xi32>
// CHECK: tflgpu.rescale %sums, %fraction, %zeros zero_point 5 range [0, 127] :

func.func @main(%x: tensor<1x3xf32>, %codes: tensor<2xui8>) -> (tensor<1x2x!tflgpu.quant<i16, 3.0e-05>>, tensor<1x2xi8>, tensor<1x2xi8>, tensor<2xi8>) {
  %weights = tflgpu.constant dense<[[1, -8, 7], [0, 2, 3]]> : tensor<2x3x!tflgpu.quant<i4:0, {0.25, 1.0e-07}>>
  %q = tflgpu.requantize %x : (tensor<1x3xf32>) -> tensor<1x3x!tflgpu.quant<i8, 0.1:-3>>
  %y = tflgpu.fully_connected %q, %weights : (tensor<1x3x!tflgpu.quant<i8, 0.1:-3>>, tensor<2x3x!tflgpu.quant<i4:0, {0.25, 1.0e-07}>>) -> tensor<1x2x!tflgpu.quant<i8, 2.0>>
  %shares = tflgpu.softmax %y beta 0.5 : (tensor<1x2x!tflgpu.quant<i8, 2.0>>) -> tensor<1x2x!tflgpu.quant<i16, 3.0e-05>>
  %bytes = tflgpu.storage_cast %y : (tensor<1x2x!tflgpu.quant<i8, 2.0>>) -> tensor<1x2xi8>
  %plain = tflgpu.constant dense<200> : tensor<2x2xui8>
  %sums = tflgpu.fully_connected %bytes, %plain zero_points [-3, 128] : (tensor<1x2xi8>, tensor<2x2xui8>) -> tensor<1x2xi32>
  %fraction = tflgpu.constant dense<1073741824> : tensor<i32>
  %zeros = tflgpu.leading_zeros %fraction : (tensor<i32>) -> tensor<i32>
  %twice = tflgpu.rescale %sums, %fraction, %zeros zero_point 5 range [0, 127] : (tensor<1x2xi32>, tensor<i32>, tensor<i32>) -> tensor<1x2xi8>
  %once = tflgpu.rescale_by_double %sums, %fraction, %zeros range [-128, 127] : (tensor<1x2xi32>, tensor<i32>, tensor<i32>) -> tensor<1x2xi8>
  %found = tflgpu.lookup %codes table "0x000102030405060708090A0B0C0D0E0F101112131415161718191A1B1C1D1E1F202122232425262728292A2B2C2D2E2F303132333435363738393A3B3C3D3E3F404142434445464748494A4B4C4D4E4F505152535455565758595A5B5C5D5E5F606162636465666768696A6B6C6D6E6F707172737475767778797A7B7C7D7E7F808182838485868788898A8B8C8D8E8F909192939495969798999A9B9C9D9E9FA0A1A2A3A4A5A6A7A8A9AAABACADAEAFB0B1B2B3B4B5B6B7B8B9BABBBCBDBEBFC0C1C2C3C4C5C6C7C8C9CACBCCCDCECFD0D1D2D3D4D5D6D7D8D9DADBDCDDDEDFE0E1E2E3E4E5E6E7E8E9EAEBECEDEEEFF0F1F2F3F4F5F6F7F8F9FAFBFCFDFEFF" : (tensor<2xui8>) -> tensor<2xi8>
  func.return %shares, %twice, %once, %found : tensor<1x2x!tflgpu.quant<i16, 3.0e-05>>, tensor<1x2xi8>, tensor<1x2xi8>, tensor<2xi8>
}
