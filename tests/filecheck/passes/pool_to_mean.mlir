// RUN: gpu-opt --pool-to-mean --remarks %s 2> %t | filecheck %s
// RUN: filecheck %s --check-prefix=REMARK < %t

// CHECK-LABEL: @global(
func.func @global(%x: tensor<2x5x7x3xf32>) -> tensor<2x1x1x3xf32> {
  // CHECK-NEXT: %y = tflgpu.mean %x axes [1, 2] : (tensor<2x5x7x3xf32>) -> tensor<2x1x1x3xf32>
  %y = tflgpu.average_pool2d %x window [5, 7] strides [3, 2]
      : (tensor<2x5x7x3xf32>) -> tensor<2x1x1x3xf32>
  func.return %y : tensor<2x1x1x3xf32>
}

// CHECK-LABEL: @smaller_window(
func.func @smaller_window(%x: tensor<1x5x5x3xf32>) -> tensor<1x1x1x3xf32> {
  // CHECK-NEXT: tflgpu.average_pool2d
  // REMARK: 'tflgpu.average_pool2d' is not made a mean: its window does not cover the whole input
  %y = tflgpu.average_pool2d %x window [4, 4] strides [4, 4]
      : (tensor<1x5x5x3xf32>) -> tensor<1x1x1x3xf32>
  func.return %y : tensor<1x1x1x3xf32>
}

// CHECK-LABEL: @ignored_padding(
func.func @ignored_padding(%x: tensor<1x4x4x3xf32>) -> tensor<1x1x1x3xf32> {
  // CHECK-NEXT: tflgpu.average_pool2d
  // REMARK: is not made a mean: it has padding
  %y = tflgpu.average_pool2d %x window [4, 4] strides [4, 4] pads [1, 1, 0, 0]
      : (tensor<1x4x4x3xf32>) -> tensor<1x1x1x3xf32>
  func.return %y : tensor<1x1x1x3xf32>
}

// CHECK-LABEL: @counted_padding(
func.func @counted_padding(%x: tensor<1x4x4x3xf32>) -> tensor<1x1x1x3xf32> {
  // CHECK-NEXT: tflgpu.average_pool2d
  // REMARK: is not made a mean: it has padding
  %y = tflgpu.average_pool2d %x window [5, 5] zero_pads [0, 0, 1, 1]
      : (tensor<1x4x4x3xf32>) -> tensor<1x1x1x3xf32>
  func.return %y : tensor<1x1x1x3xf32>
}

// CHECK-LABEL: @other_pools(
func.func @other_pools(%x: tensor<1x4x4x3xf32>)
    -> (tensor<1x1x1x3xf32>, tensor<1x1x1x3xi32>, tensor<1x1x4x3xf32>) {
  // CHECK-NEXT: tflgpu.max_pool2d
  // CHECK-NEXT: tflgpu.argmax_pool2d
  // CHECK-NEXT: tflgpu.average_pool2d
  %y = tflgpu.max_pool2d %x window [4, 4] : (tensor<1x4x4x3xf32>) -> tensor<1x1x1x3xf32>
  %indices = tflgpu.argmax_pool2d %x window [4, 4] : (tensor<1x4x4x3xf32>) -> tensor<1x1x1x3xi32>
  %columns = tflgpu.average_pool2d %x window [4, 1] : (tensor<1x4x4x3xf32>) -> tensor<1x1x4x3xf32>
  func.return %y, %indices, %columns : tensor<1x1x1x3xf32>, tensor<1x1x1x3xi32>, tensor<1x1x4x3xf32>
}
