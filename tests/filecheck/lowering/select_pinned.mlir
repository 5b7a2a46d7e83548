// A choice already in the IR stands, if its kernel can run the op.
// RUN: gpu-opt --select-kernels=target=mali --split-input-file --verify-diagnostics=all %s | filecheck %s

// Mali's own table would take tconv_generic. The size left out gets its default.
// CHECK: kernel<tconv_3x3, staged = 1, threads = 64>
func.func @main(%x: tensor<1x5x5x6xf32>, %w: tensor<9x3x3x6xf32>) -> tensor<1x11x11x9xf32> {
  %y = tflgpu.transpose_conv2d %x, %w strides [2, 2] {kernel = #tflgpu.kernel<tconv_3x3, staged = 1>}
      : (tensor<1x5x5x6xf32>, tensor<9x3x3x6xf32>) -> tensor<1x11x11x9xf32>
  func.return %y : tensor<1x11x11x9xf32>
}

// -----

func.func @main(%x: tensor<1x5x5x6xf32>, %w: tensor<9x3x3x6xf32>) -> tensor<1x11x11x9xf32> {
  // expected-error @+1 {{can't use kernel tconv_4x4: it needs a 4x4 window}}
  %y = tflgpu.transpose_conv2d %x, %w strides [2, 2] {kernel = #tflgpu.kernel<tconv_4x4>}
      : (tensor<1x5x5x6xf32>, tensor<9x3x3x6xf32>) -> tensor<1x11x11x9xf32>
  func.return %y : tensor<1x11x11x9xf32>
}

// -----

func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
  // expected-error @+1 {{can't use kernel mine: the kernels are attention_cpu,}}
  %y = tflgpu.neg %x {kernel = #tflgpu.kernel<mine>} : (tensor<8xf32>) -> tensor<8xf32>
  func.return %y : tensor<8xf32>
}

// -----

func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
  // expected-error @+1 {{it is for another kind of op}}
  %y = tflgpu.neg %x {kernel = #tflgpu.kernel<softmax>} : (tensor<8xf32>) -> tensor<8xf32>
  func.return %y : tensor<8xf32>
}

// -----

func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
  // expected-error @+1 {{it has no size 'rows'}}
  %y = tflgpu.neg %x {kernel = #tflgpu.kernel<map, rows = 2>} : (tensor<8xf32>) -> tensor<8xf32>
  func.return %y : tensor<8xf32>
}

// -----

func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
  // expected-error @+1 {{threads must be [1, 16,}}
  %y = tflgpu.neg %x {kernel = #tflgpu.kernel<map, threads = 3>} : (tensor<8xf32>) -> tensor<8xf32>
  func.return %y : tensor<8xf32>
}

// -----

func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
  // expected-error @+1 {{images are read four lanes at a time}}
  %y = tflgpu.neg %x {kernel = #tflgpu.kernel<map, lanes = 8>} : (tensor<8xf32>) -> tensor<8xf32>
  func.return %y : tensor<8xf32>
}

// -----

func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
  // expected-error @+1 {{its operands can't be written in place}}
  %y = tflgpu.neg %x {kernel = #tflgpu.kernel<view>} : (tensor<8xf32>) -> tensor<8xf32>
  func.return %y : tensor<8xf32>
}
