// RUN: gpu-opt --split-input-file --legalize-for-delegate %s | filecheck %s

// MergeElementwiseAxes.
// CHECK-LABEL: @merge_elementwise_axes(
// CHECK: tflgpu.reshape {{.*}} -> tensor<6x4x4xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<6x1x4xf32>
// CHECK: tflgpu.add {{.*}} -> tensor<6x4x4xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<96xf32>
// CHECK-NOT: tflgpu
func.func @merge_elementwise_axes(%x: tensor<96xf32>, %y: tensor<24xf32>) -> tensor<96xf32> {
  %0 = tflgpu.reshape %x : (tensor<96xf32>) -> tensor<2x3x2x2x4xf32>
  %1 = tflgpu.reshape %y : (tensor<24xf32>) -> tensor<2x3x1x1x4xf32>
  %2 = tflgpu.add %0, %1 : (tensor<2x3x2x2x4xf32>, tensor<2x3x1x1x4xf32>) -> tensor<2x3x2x2x4xf32>
  %3 = tflgpu.reshape %2 : (tensor<2x3x2x2x4xf32>) -> tensor<96xf32>
  func.return %3 : tensor<96xf32>
}

// -----

// MergeElementwiseAxes, where every axis differs from its neighbours.
// CHECK-LABEL: @merge_elementwise_axes_2(
// CHECK: tflgpu.reshape {{.*}} -> tensor<16x2xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<2x1x4xf32>
// CHECK: tflgpu.tile {{.*}} -> tensor<2x2x4xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<8x1x2xf32>
// CHECK: tflgpu.tile {{.*}} -> tensor<8x2x2xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<16x2xf32>
// CHECK: tflgpu.mul {{.*}} -> tensor<16x2xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<32xf32>
// CHECK-NOT: tflgpu
func.func @merge_elementwise_axes_2(%x: tensor<32xf32>, %y: tensor<8xf32>) -> tensor<32xf32> {
  %0 = tflgpu.reshape %x : (tensor<32xf32>) -> tensor<2x2x2x2x2xf32>
  %1 = tflgpu.reshape %y : (tensor<8xf32>) -> tensor<2x1x2x1x2xf32>
  %2 = tflgpu.mul %0, %1 : (tensor<2x2x2x2x2xf32>, tensor<2x1x2x1x2xf32>) -> tensor<2x2x2x2x2xf32>
  %3 = tflgpu.reshape %2 : (tensor<2x2x2x2x2xf32>) -> tensor<32xf32>
  func.return %3 : tensor<32xf32>
}

// -----

// SplitTranspose.
// CHECK-LABEL: @split_transpose(
// CHECK: tflgpu.reshape {{.*}} -> tensor<6x4x2x6xf32>
// CHECK: tflgpu.transpose {{.*}} -> tensor<6x2x4x6xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<288xf32>
// CHECK-NOT: tflgpu
func.func @split_transpose(%x: tensor<288xf32>) -> tensor<288xf32> {
  %0 = tflgpu.reshape %x : (tensor<288xf32>) -> tensor<2x3x4x2x2x3xf32>
  %1 = tflgpu.transpose %0 permutation [0, 1, 3, 2, 4, 5]
      : (tensor<2x3x4x2x2x3xf32>) -> tensor<2x3x2x4x2x3xf32>
  %2 = tflgpu.reshape %1 : (tensor<2x3x2x4x2x3xf32>) -> tensor<288xf32>
  func.return %2 : tensor<288xf32>
}

// -----

// SplitTranspose, in steps.
// CHECK-LABEL: @split_transpose_2(
// CHECK: tflgpu.reshape {{.*}} -> tensor<1x2x3x24xf32>
// CHECK: tflgpu.transpose {{.*}} -> tensor<1x3x2x24xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<3x16x3x1xf32>
// CHECK: tflgpu.transpose {{.*}} -> tensor<3x3x16x1xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<18x4x2x1xf32>
// CHECK: tflgpu.transpose {{.*}} -> tensor<18x2x4x1xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<144xf32>
// CHECK-NOT: tflgpu
func.func @split_transpose_2(%x: tensor<144xf32>) -> tensor<144xf32> {
  %0 = tflgpu.reshape %x : (tensor<144xf32>) -> tensor<2x3x4x2x3xf32>
  %1 = tflgpu.transpose %0 permutation [1, 4, 0, 3, 2]
      : (tensor<2x3x4x2x3xf32>) -> tensor<3x3x2x2x4xf32>
  %2 = tflgpu.reshape %1 : (tensor<3x3x2x2x4xf32>) -> tensor<144xf32>
  func.return %2 : tensor<144xf32>
}

// -----

// ResizeAxisByAxis.
// CHECK-LABEL: @resize_axis_by_axis(
// CHECK: tflgpu.reshape {{.*}} -> tensor<2x3x40xf32>
// CHECK: tflgpu.slice {{.*}} -> tensor<2x2x40xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<1x8x5x4xf32>
// CHECK: tflgpu.slice {{.*}} -> tensor<1x8x3x4xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<96xf32>
// CHECK-NOT: tflgpu
func.func @resize_axis_by_axis(%x: tensor<240xf32>) -> tensor<96xf32> {
  %0 = tflgpu.reshape %x : (tensor<240xf32>) -> tensor<2x3x2x5x4xf32>
  %1 = tflgpu.slice %0 starts [0, 1, 0, 0, 0] sizes [2, 2, 2, 3, 4] steps [1, 1, 1, 2, 1]
      : (tensor<2x3x2x5x4xf32>) -> tensor<2x2x2x3x4xf32>
  %2 = tflgpu.reshape %1 : (tensor<2x2x2x3x4xf32>) -> tensor<96xf32>
  func.return %2 : tensor<96xf32>
}

// -----

// MergeAroundAxis.
// CHECK-LABEL: @merge_around_axis(
// CHECK: tflgpu.reshape {{.*}} -> tensor<6x1x8xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<6x2x8xf32>
// CHECK: tflgpu.concat {{.*}} -> tensor<6x3x8xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<144xf32>
// CHECK-NOT: tflgpu
func.func @merge_around_axis(%x: tensor<48xf32>, %y: tensor<96xf32>) -> tensor<144xf32> {
  %0 = tflgpu.reshape %x : (tensor<48xf32>) -> tensor<2x3x1x2x4xf32>
  %1 = tflgpu.reshape %y : (tensor<96xf32>) -> tensor<2x3x2x2x4xf32>
  %2 = tflgpu.concat %0, %1 axis 2
      : (tensor<2x3x1x2x4xf32>, tensor<2x3x2x2x4xf32>) -> tensor<2x3x3x2x4xf32>
  %3 = tflgpu.reshape %2 : (tensor<2x3x3x2x4xf32>) -> tensor<144xf32>
  func.return %3 : tensor<144xf32>
}

// -----

// MergeReducedAxes.
// CHECK-LABEL: @merge_reduced_axes(
// CHECK: tflgpu.reshape {{.*}} -> tensor<6x4x4xf32>
// CHECK: tflgpu.mean {{.*}} -> tensor<6x1x4xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<24xf32>
// CHECK-NOT: tflgpu
func.func @merge_reduced_axes(%x: tensor<96xf32>) -> tensor<24xf32> {
  %0 = tflgpu.reshape %x : (tensor<96xf32>) -> tensor<2x3x2x2x4xf32>
  %1 = tflgpu.mean %0 axes [2, 3] : (tensor<2x3x2x2x4xf32>) -> tensor<2x3x1x1x4xf32>
  %2 = tflgpu.reshape %1 : (tensor<2x3x1x1x4xf32>) -> tensor<24xf32>
  func.return %2 : tensor<24xf32>
}

// -----

// MergeReducedAxes, in turn.
// CHECK-LABEL: @merge_reduced_axes_2(
// CHECK: tflgpu.reshape {{.*}} -> tensor<1x2x48xf32>
// CHECK: tflgpu.sum {{.*}} -> tensor<1x1x48xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<3x2x8xf32>
// CHECK: tflgpu.sum {{.*}} -> tensor<3x1x8xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<6x4x1xf32>
// CHECK: tflgpu.sum {{.*}} -> tensor<6x1x1xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<6xf32>
// CHECK-NOT: tflgpu
func.func @merge_reduced_axes_2(%x: tensor<96xf32>) -> tensor<6xf32> {
  %0 = tflgpu.reshape %x : (tensor<96xf32>) -> tensor<2x3x2x2x4xf32>
  %1 = tflgpu.sum %0 axes [0, 2, 4] : (tensor<2x3x2x2x4xf32>) -> tensor<1x3x1x2x1xf32>
  %2 = tflgpu.reshape %1 : (tensor<1x3x1x2x1xf32>) -> tensor<6xf32>
  func.return %2 : tensor<6xf32>
}

// -----

// MergeElementwiseAxes, on quantised tensors.
// CHECK-LABEL: @merge_elementwise_axes_3(
// CHECK: tflgpu.round {{.*}} -> tensor<96xf32>
// CHECK: tflgpu.requantize {{.*}} -> tensor<96x!tflgpu.quant
// CHECK: tflgpu.round {{.*}} -> tensor<24xf32>
// CHECK: tflgpu.requantize {{.*}} -> tensor<24x!tflgpu.quant
// CHECK: tflgpu.reshape {{.*}} -> tensor<6x4x4x!tflgpu.quant
// CHECK: tflgpu.reshape {{.*}} -> tensor<6x1x4x!tflgpu.quant
// CHECK: tflgpu.add {{.*}} -> tensor<6x4x4x!tflgpu.quant
// CHECK: tflgpu.reshape {{.*}} -> tensor<96x!tflgpu.quant
// CHECK: tflgpu.requantize {{.*}} -> tensor<96xf32>
// CHECK-NOT: tflgpu
func.func @merge_elementwise_axes_3(%x: tensor<96xf32>, %y: tensor<24xf32>) -> tensor<96xf32> {
  %0 = tflgpu.reshape %x : (tensor<96xf32>) -> tensor<2x3x2x2x4xf32>
  %1 = tflgpu.round %0 : (tensor<2x3x2x2x4xf32>) -> tensor<2x3x2x2x4xf32>
  %2 = tflgpu.requantize %1 : (tensor<2x3x2x2x4xf32>) -> tensor<2x3x2x2x4x!tflgpu.quant<i8, 0.125>>
  %3 = tflgpu.reshape %y : (tensor<24xf32>) -> tensor<2x3x1x1x4xf32>
  %4 = tflgpu.round %3 : (tensor<2x3x1x1x4xf32>) -> tensor<2x3x1x1x4xf32>
  %5 = tflgpu.requantize %4 : (tensor<2x3x1x1x4xf32>) -> tensor<2x3x1x1x4x!tflgpu.quant<i8, 0.125>>
  %6 = tflgpu.add %2, %5
      : (tensor<2x3x2x2x4x!tflgpu.quant<i8, 0.125>>, tensor<2x3x1x1x4x!tflgpu.quant<i8, 0.125>>) -> tensor<2x3x2x2x4x!tflgpu.quant<i8, 0.25>>
  %7 = tflgpu.requantize %6 : (tensor<2x3x2x2x4x!tflgpu.quant<i8, 0.25>>) -> tensor<2x3x2x2x4xf32>
  %8 = tflgpu.reshape %7 : (tensor<2x3x2x2x4xf32>) -> tensor<96xf32>
  func.return %8 : tensor<96xf32>
}

// -----

// MergeRows.
// CHECK-LABEL: @merge_rows(
// CHECK: tflgpu.reshape {{.*}} -> tensor<1x12x2x4xf32>
// CHECK: tflgpu.softmax {{.*}} -> tensor<1x12x2x4xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<96xf32>
// CHECK-NOT: tflgpu
func.func @merge_rows(%x: tensor<96xf32>) -> tensor<96xf32> {
  %0 = tflgpu.reshape %x : (tensor<96xf32>) -> tensor<2x3x2x2x4xf32>
  %1 = tflgpu.softmax %0 : (tensor<2x3x2x2x4xf32>) -> tensor<2x3x2x2x4xf32>
  %2 = tflgpu.reshape %1 : (tensor<2x3x2x2x4xf32>) -> tensor<96xf32>
  func.return %2 : tensor<96xf32>
}

// -----

// PadAtRank4.
// CHECK-LABEL: @pad_at_rank_4(
// CHECK: tflgpu.reshape {{.*}} -> tensor<1x2x3x4xf32>
// CHECK: tflgpu.pad {{.*}} -> tensor<1x3x4x4xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<3x4x4xf32>
// CHECK-NOT: tflgpu
func.func @pad_at_rank_4(%x: tensor<2x3x4xf32>) -> tensor<3x4x4xf32> {
  %0 = tflgpu.pad %x before [0, 1, 0] after [1, 0, 0] : (tensor<2x3x4xf32>) -> tensor<3x4x4xf32>
  func.return %0 : tensor<3x4x4xf32>
}

// -----

// StridedSliceAtRank4.
// CHECK-LABEL: @strided_slice_at_rank_4(
// CHECK: tflgpu.reshape {{.*}} -> tensor<1x1x2x5xf32>
// CHECK: tflgpu.slice {{.*}} -> tensor<1x1x2x3xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<2x3xf32>
// CHECK-NOT: tflgpu
func.func @strided_slice_at_rank_4(%x: tensor<2x5xf32>) -> tensor<2x3xf32> {
  %0 = tflgpu.slice %x starts [0, 0] sizes [2, 3] steps [1, 2]
      : (tensor<2x5xf32>) -> tensor<2x3xf32>
  func.return %0 : tensor<2x3xf32>
}

// -----

// KeepOffTheBatch.
// CHECK-LABEL: @keep_off_the_batch(
// CHECK: tflgpu.reshape {{.*}} -> tensor<1x3x4xf32>
// CHECK: tflgpu.cumsum {{.*}} -> tensor<1x3x4xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<3x4xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<1x5xf32>
// CHECK: tflgpu.softmax {{.*}} -> tensor<1x5xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<5xf32>
// CHECK-NOT: tflgpu
func.func @keep_off_the_batch(%x: tensor<3x4xf32>, %y: tensor<5xf32>) -> (tensor<3x4xf32>, tensor<5xf32>) {
  %0 = tflgpu.cumsum %x axis 0 : (tensor<3x4xf32>) -> tensor<3x4xf32>
  %1 = tflgpu.softmax %y : (tensor<5xf32>) -> tensor<5xf32>
  func.return %0, %1 : tensor<3x4xf32>, tensor<5xf32>
}

// -----

// UpdateAtRank4.
// CHECK-LABEL: @update_at_rank_4(
// CHECK: tflgpu.floor_mod {{.*}} -> tensor<2xi32>
// CHECK: tflgpu.concat {{.*}} -> tensor<4xi32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<1x1x4x4xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<1x1x2x4xf32>
// CHECK: tflgpu.update_slice {{.*}} -> tensor<1x1x4x4xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<4x4xf32>
// CHECK-NOT: tflgpu
func.func @update_at_rank_4(%x: tensor<4x4xf32>, %y: tensor<2x4xf32>, %z: tensor<2xi32>) -> tensor<4x4xf32> {
  %0 = tflgpu.constant dense<3> : tensor<i32>
  %1 = tflgpu.floor_mod %z, %0 : (tensor<2xi32>, tensor<i32>) -> tensor<2xi32>
  %2 = tflgpu.update_slice %x, %y, %1
      : (tensor<4x4xf32>, tensor<2x4xf32>, tensor<2xi32>) -> tensor<4x4xf32>
  func.return %2 : tensor<4x4xf32>
}

// -----

// StackMatrices.
// CHECK-LABEL: @stack_matrices(
// CHECK: tflgpu.tile {{.*}} -> tensor<2x2x3x4xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<1x4x3x4xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<1x2x4x5xf32>
// CHECK: tflgpu.tile {{.*}} -> tensor<2x2x4x5xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<1x4x4x5xf32>
// CHECK: tflgpu.matmul {{.*}} -> tensor<1x4x3x5xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<2x2x3x5xf32>
// CHECK-NOT: tflgpu
func.func @stack_matrices(%x: tensor<2x1x3x4xf32>, %y: tensor<2x4x5xf32>) -> tensor<2x2x3x5xf32> {
  %0 = tflgpu.matmul %x, %y : (tensor<2x1x3x4xf32>, tensor<2x4x5xf32>) -> tensor<2x2x3x5xf32>
  func.return %0 : tensor<2x2x3x5xf32>
}
