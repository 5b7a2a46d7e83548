// Each op misses a special kernel by one condition. Intel's table tries all five.
// RUN: gpu-opt --select-kernels=target=intel,constant-bytes=4096 --remarks %s 2> %t | filecheck %s
// RUN: filecheck %s --check-prefix=REMARK < %t

!x = tensor<1x5x5x6xf32>
!deep = tensor<1x5x5x65xf32>
!fitting = tensor<1x5x5x64xf32>

func.func @main(%x: !x, %deep: !deep, %fitting: !fitting) -> !x {
  %w2 = tflgpu.constant dense<0.5> : tensor<4x2x2x6xf32>
  %w2_wide = tflgpu.constant dense<0.5> : tensor<5x2x2x6xf32>
  %w2_deep = tflgpu.constant dense<0.5> : tensor<4x2x2x65xf32>
  %w2_fitting = tflgpu.constant dense<0.5> : tensor<4x2x2x64xf32>
  %w3 = tflgpu.constant dense<0.5> : tensor<8x3x3x6xf32>
  %w3_deep = tflgpu.constant dense<0.5> : tensor<8x3x3x65xf32>
  %w4 = tflgpu.constant dense<0.5> : tensor<9x4x4x6xf32>

  // CHECK: %five_outputs = {{.*}}kernel<tconv_generic,
  // REMARK: tconv_thin declined: it needs at most 4 outputs
  // REMARK-NEXT: tconv_3x3_thin declined: it needs at most 8 outputs, a 3x3 window
  // REMARK-NEXT: tconv_3x3 declined: it needs a 3x3 window and stride 2
  // REMARK-NEXT: tconv_4x4 declined: it needs a 4x4 window
  // REMARK-NEXT: chose tconv_generic, {{.*}} by the generic rules: it is the first that fits
  %five_outputs = tflgpu.transpose_conv2d %x, %w2_wide strides [2, 2]
      : (!x, tensor<5x2x2x6xf32>) -> tensor<1x10x10x5xf32>

  // CHECK: %overlapping = {{.*}}kernel<tconv_generic,
  %overlapping = tflgpu.transpose_conv2d %x, %w2 strides [2, 1]
      : (!x, tensor<4x2x2x6xf32>) -> tensor<1x10x6x4xf32>

  // CHECK: %cropped = {{.*}}kernel<tconv_generic,
  %cropped = tflgpu.transpose_conv2d %x, %w2 strides [2, 2] pads [0, 0, 0, 1]
      : (!x, tensor<4x2x2x6xf32>) -> tensor<1x10x9x4xf32>

  // CHECK: %too_deep = {{.*}}kernel<tconv_generic,
  // REMARK: tconv_thin declined: 4352 bytes of weights exceed constant memory, 4096
  %too_deep = tflgpu.transpose_conv2d %deep, %w2_deep strides [2, 2]
      : (!deep, tensor<4x2x2x65xf32>) -> tensor<1x10x10x4xf32>

  // CHECK: %just_fits = {{.*}}kernel<tconv_thin,
  // REMARK: chose tconv_thin, {{.*}} by the intel rules
  %just_fits = tflgpu.transpose_conv2d %fitting, %w2_fitting strides [2, 2]
      : (!fitting, tensor<4x2x2x64xf32>) -> tensor<1x10x10x4xf32>

  // CHECK: %uneven_pads = {{.*}}kernel<tconv_3x3,
  %uneven_pads = tflgpu.transpose_conv2d %x, %w3 strides [2, 2] pads [1, 1, 1, 0]
      : (!x, tensor<8x3x3x6xf32>) -> tensor<1x9x10x8xf32>

  // CHECK: %too_deep_3x3 = {{.*}}kernel<tconv_3x3,
  // REMARK: tconv_3x3_thin declined: 19584 bytes of weights exceed constant memory, 4096
  %too_deep_3x3 = tflgpu.transpose_conv2d %deep, %w3_deep strides [2, 2] pads [1, 1, 1, 1]
      : (!deep, tensor<8x3x3x65xf32>) -> tensor<1x9x9x8xf32>

  // CHECK: %stride_one = {{.*}}kernel<tconv_generic,
  %stride_one = tflgpu.transpose_conv2d %x, %w3 strides [2, 1] pads [1, 1, 1, 1]
      : (!x, tensor<8x3x3x6xf32>) -> tensor<1x9x5x8xf32>

  // CHECK: %no_left_pad = {{.*}}kernel<tconv_generic,
  %no_left_pad = tflgpu.transpose_conv2d %x, %w4 strides [2, 2] pads [1, 0, 1, 1]
      : (!x, tensor<9x4x4x6xf32>) -> tensor<1x10x11x9xf32>

  // The pads after the image are free.
  // CHECK: %other_end_pads = {{.*}}kernel<tconv_4x4,
  %other_end_pads = tflgpu.transpose_conv2d %x, %w4 strides [2, 2] pads [1, 1, 0, 3]
      : (!x, tensor<9x4x4x6xf32>) -> tensor<1x11x8x9xf32>

  func.return %x : !x
}
