// RUN: gpu-opt --split-input-file --verify-diagnostics=all %s

// expected-error @+1 {{scale 0 must be positive and finite}}
func.func @main(%x: tensor<4x!tflgpu.quant<i8, 0.0>>) {
  func.return
}

// -----

// expected-error @+1 {{zero point 128 is outside the range of int8}}
func.func @main(%x: tensor<4x!tflgpu.quant<i8, 1.0:128>>) {
  func.return
}

// -----

// expected-error @+1 {{not f32}}
func.func @main(%x: tensor<4x!tflgpu.quant<f32, 1.0>>) {
  func.return
}

// -----

func.func @main(%x: tensor<4x!tflgpu.quant<i8, 0.5>>) {
  // expected-error @+1 {{does not take quantised tensors}}
  %y = tflgpu.neg %x : (tensor<4x!tflgpu.quant<i8, 0.5>>) -> tensor<4x!tflgpu.quant<i8, 0.5>>
  func.return
}

// -----

func.func @main(%x: tensor<4x!tflgpu.quant<i8, 0.5>>) {
  // expected-error @+1 {{must keep its operands' quantised type}}
  %y = tflgpu.reshape %x : (tensor<4x!tflgpu.quant<i8, 0.5>>) -> tensor<4x!tflgpu.quant<i8, 0.25>>
  func.return
}

// -----

func.func @main(%x: tensor<4x!tflgpu.quant<i8, 0.5>>, %z: tensor<4xi8>) {
  // expected-error @+1 {{mix quantised and plain types}}
  %y = tflgpu.add %x, %z : (tensor<4x!tflgpu.quant<i8, 0.5>>, tensor<4xi8>) -> tensor<4x!tflgpu.quant<i8, 0.5>>
  func.return
}

// -----

func.func @main(%x: tensor<4x!tflgpu.quant<i8, 0.5>>) {
  // expected-error @+1 {{mixes quantised and plain types}}
  %y = tflgpu.tanh %x : (tensor<4x!tflgpu.quant<i8, 0.5>>) -> tensor<4xf32>
  func.return
}

// -----

func.func @main(%x: tensor<4x4x!tflgpu.quant<i8:1, {0.5, 1.0, 1.0, 1.0}>>) {
  // expected-error @+1 {{only in weights}}
  %y = tflgpu.relu %x : (tensor<4x4x!tflgpu.quant<i8:1, {0.5, 1.0, 1.0, 1.0}>>) -> tensor<4x4x!tflgpu.quant<i8:1, {0.5, 1.0, 1.0, 1.0}>>
  func.return
}

// -----

func.func @main(%x: tensor<4x!tflgpu.quant<i8, 0.5>>, %w: tensor<4x4x!tflgpu.quant<i8:1, {0.5, 1.0, 1.0, 1.0}>>) {
  // expected-error @+1 {{or one for each output}}
  %y = tflgpu.fully_connected %x, %w : (tensor<4x!tflgpu.quant<i8, 0.5>>, tensor<4x4x!tflgpu.quant<i8:1, {0.5, 1.0, 1.0, 1.0}>>) -> tensor<4x!tflgpu.quant<i8, 0.5>>
  func.return
}
