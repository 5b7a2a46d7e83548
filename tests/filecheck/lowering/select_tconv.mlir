// The delegate's two tables for transposed convolution, for constant and for runtime weights.
// RUN: gpu-opt --select-kernels=target=adreno %s | filecheck %s --check-prefixes=ALL,THIN,NOQUAD,ADRENO
// RUN: gpu-opt --select-kernels=target=powervr %s | filecheck %s --check-prefixes=ALL,THIN,QUAD,RUNTIME
// RUN: gpu-opt --select-kernels=target=nvidia %s | filecheck %s --check-prefixes=ALL,THIN,QUAD,RUNTIME
// RUN: gpu-opt --select-kernels=target=intel %s | filecheck %s --check-prefixes=ALL,THIN,QUAD,RUNTIME
// RUN: gpu-opt --select-kernels=target=apple %s | filecheck %s --check-prefixes=ALL,THIN,QUAD,NORUNTIME
// RUN: gpu-opt --select-kernels=target=amd %s | filecheck %s --check-prefixes=ALL,NOTHIN,NOQUAD,NORUNTIME
// RUN: gpu-opt --select-kernels=target=mali %s | filecheck %s --check-prefixes=ALL,NOTHIN,NOQUAD,NORUNTIME
// RUN: gpu-opt --select-kernels %s | filecheck %s --check-prefixes=ALL,THIN,NOQUAD,NORUNTIME

!x = tensor<1x5x5x6xf32>

func.func @main(%x: !x, %r2: tensor<4x2x2x6xf32>, %r3_thin: tensor<8x3x3x6xf32>,
                %r3: tensor<9x3x3x6xf32>, %r4: tensor<9x4x4x6xf32>) -> !x {
  %w2 = tflgpu.constant dense<0.5> : tensor<4x2x2x6xf32>
  %w3_thin = tflgpu.constant dense<0.5> : tensor<8x3x3x6xf32>
  %w3 = tflgpu.constant dense<0.5> : tensor<9x3x3x6xf32>
  %w4 = tflgpu.constant dense<0.5> : tensor<9x4x4x6xf32>
  %w5 = tflgpu.constant dense<0.5> : tensor<9x5x5x6xf32>

  // THIN: %x, %w2 {{.*}}kernel<tconv_thin,
  // NOTHIN: %x, %w2 {{.*}}kernel<tconv_generic,
  %0 = tflgpu.transpose_conv2d %x, %w2 strides [2, 2]
      : (!x, tensor<4x2x2x6xf32>) -> tensor<1x10x10x4xf32>

  // THIN: %x, %w3_thin {{.*}}kernel<tconv_3x3_thin,
  // NOTHIN: %x, %w3_thin {{.*}}kernel<tconv_generic,
  %1 = tflgpu.transpose_conv2d %x, %w3_thin strides [2, 2] pads [1, 1, 1, 1]
      : (!x, tensor<8x3x3x6xf32>) -> tensor<1x9x9x8xf32>

  // QUAD: %x, %w3 {{.*}}kernel<tconv_3x3,
  // NOQUAD: %x, %w3 {{.*}}kernel<tconv_generic,
  %2 = tflgpu.transpose_conv2d %x, %w3 strides [2, 2] pads [1, 1, 1, 1]
      : (!x, tensor<9x3x3x6xf32>) -> tensor<1x9x9x9xf32>

  // QUAD: %x, %w4 {{.*}}kernel<tconv_4x4,
  // NOQUAD: %x, %w4 {{.*}}kernel<tconv_generic,
  %3 = tflgpu.transpose_conv2d %x, %w4 strides [2, 2] pads [1, 1, 1, 1]
      : (!x, tensor<9x4x4x6xf32>) -> tensor<1x10x10x9xf32>

  // ALL: %x, %w5 {{.*}}kernel<tconv_generic,
  %4 = tflgpu.transpose_conv2d %x, %w5 strides [2, 2]
      : (!x, tensor<9x5x5x6xf32>) -> tensor<1x13x13x9xf32>

  // The thin kernel has no form for runtime weights.
  // ALL: %x, %r2 {{.*}}kernel<tconv_generic,
  %5 = tflgpu.transpose_conv2d %x, %r2 strides [2, 2]
      : (!x, tensor<4x2x2x6xf32>) -> tensor<1x10x10x4xf32>

  // RUNTIME: %x, %r3_thin {{.*}}kernel<tconv_3x3_thin,
  // ADRENO: %x, %r3_thin {{.*}}kernel<tconv_3x3_thin,
  // NORUNTIME: %x, %r3_thin {{.*}}kernel<tconv_generic,
  %6 = tflgpu.transpose_conv2d %x, %r3_thin strides [2, 2] pads [1, 1, 1, 1]
      : (!x, tensor<8x3x3x6xf32>) -> tensor<1x9x9x8xf32>

  // RUNTIME: %x, %r3 {{.*}}kernel<tconv_3x3,
  // ADRENO: %x, %r3 {{.*}}kernel<tconv_generic,
  // NORUNTIME: %x, %r3 {{.*}}kernel<tconv_generic,
  %7 = tflgpu.transpose_conv2d %x, %r3 strides [2, 2] pads [1, 1, 1, 1]
      : (!x, tensor<9x3x3x6xf32>) -> tensor<1x9x9x9xf32>

  // RUNTIME: %x, %r4 {{.*}}kernel<tconv_4x4,
  // ADRENO: %x, %r4 {{.*}}kernel<tconv_generic,
  // NORUNTIME: %x, %r4 {{.*}}kernel<tconv_generic,
  %8 = tflgpu.transpose_conv2d %x, %r4 strides [2, 2] pads [1, 1, 1, 1]
      : (!x, tensor<9x4x4x6xf32>) -> tensor<1x10x10x9xf32>

  func.return %x : !x
}
