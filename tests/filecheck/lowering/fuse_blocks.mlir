// RUN: gpu-opt --fuse-elementwise --fuse-blocks=target=nvidia --select-kernels --remarks --split-input-file %s 2> %t | filecheck %s
// RUN: filecheck %s --check-prefix=REMARK < %t

// Mali's local memory saves nothing, and a block can't do without any.
// RUN: gpu-opt --fuse-blocks=target=mali --split-input-file %s | filecheck %s --check-prefix=NONE
// RUN: gpu-opt --fuse-blocks=target=nvidia,local-bytes=0 --split-input-file %s | filecheck %s --check-prefix=NONE

!narrow = tensor<1x16x16x8xf32>
!wide = tensor<1x16x16x24xf32>

// NONE-LABEL: @inverted_residual(
// NONE-NOT: tflgpu.fused
// CHECK-LABEL: @inverted_residual(
func.func @inverted_residual(%x: !narrow) -> !narrow {
  %expand = tflgpu.constant dense<0.5> : tensor<24x1x1x8xf32>
  %taps = tflgpu.constant dense<0.25> : tensor<1x3x3x24xf32>
  %project = tflgpu.constant dense<0.5> : tensor<8x1x1x24xf32>
  // CHECK: %y = tflgpu.fused attributes {kernel = #tflgpu.kernel<block,
  // CHECK-NEXT: tflgpu.fused {
  // CHECK-NEXT: tflgpu.conv2d %x, %expand
  // CHECK-NEXT: tflgpu.relu
  // CHECK-NOT: kernel
  // CHECK: tflgpu.depthwise_conv2d
  // CHECK-NOT: kernel
  // CHECK: tflgpu.conv2d
  // CHECK-NEXT: tflgpu.add
  // REMARK: fuse_blocks.mlir:{{\d+}}:3: remark: 'tflgpu.fused' chose block, {{.*}}: its estimate, {{[\d.]+}} us, is the lowest
  %a = tflgpu.conv2d %x, %expand : (!narrow, tensor<24x1x1x8xf32>) -> !wide
  %b = tflgpu.relu %a : (!wide) -> !wide
  %c = tflgpu.depthwise_conv2d %b, %taps pads [1, 1, 1, 1] : (!wide, tensor<1x3x3x24xf32>) -> !wide
  %d = tflgpu.conv2d %c, %project : (!wide, tensor<8x1x1x24xf32>) -> !narrow
  %y = tflgpu.add %d, %x : (!narrow, !narrow) -> !narrow
  func.return %y : !narrow
}

// -----

!x = tensor<1x16x16x8xf32>

// What a block keeps in local memory, nothing outside it can read.
// CHECK-LABEL: @returned_intermediate(
func.func @returned_intermediate(%x: !x) -> (!x, !x) {
  %w = tflgpu.constant dense<0.5> : tensor<8x1x1x8xf32>
  // CHECK: %a = tflgpu.conv2d %x, %w {kernel =
  // CHECK-NEXT: %y = tflgpu.conv2d %a, %w {kernel =
  %a = tflgpu.conv2d %x, %w : (!x, tensor<8x1x1x8xf32>) -> !x
  %y = tflgpu.conv2d %a, %w : (!x, tensor<8x1x1x8xf32>) -> !x
  func.return %a, %y : !x, !x
}

// -----

!x = tensor<1x16x16x8xf32>

// CHECK-LABEL: @pinned(
func.func @pinned(%x: !x) -> !x {
  %w = tflgpu.constant dense<0.5> : tensor<8x1x1x8xf32>
  // CHECK: %a = tflgpu.conv2d %x, %w {kernel = #tflgpu.kernel<conv_direct,
  // CHECK-NEXT: %y = tflgpu.conv2d %a, %w {kernel =
  %a = tflgpu.conv2d %x, %w {kernel = #tflgpu.kernel<conv_direct>} : (!x, tensor<8x1x1x8xf32>) -> !x
  %y = tflgpu.conv2d %a, %w : (!x, tensor<8x1x1x8xf32>) -> !x
  func.return %y : !x
}

// -----

!x = tensor<8x56x56x256xf32>

// Large layers gain nothing from one launch less.
// CHECK-LABEL: @large_layers(
func.func @large_layers(%x: !x) -> !x {
  %w = tflgpu.constant dense<0.5> : tensor<256x3x3x256xf32>
  // CHECK-NOT: kernel<block
  %a = tflgpu.conv2d %x, %w pads [1, 1, 1, 1] : (!x, tensor<256x3x3x256xf32>) -> !x
  %y = tflgpu.conv2d %a, %w pads [1, 1, 1, 1] : (!x, tensor<256x3x3x256xf32>) -> !x
  // CHECK: func.return
  func.return %y : !x
}
