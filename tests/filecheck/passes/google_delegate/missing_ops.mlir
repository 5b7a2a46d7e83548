// RUN: gpu-opt --split-input-file --legalize-for-delegate %s | filecheck %s

// FoldEveryConstant.
// CHECK-LABEL: @fold_every_constant(
// CHECK: tflgpu.concat {{.*}} -> tensor<301x300xf32>
// CHECK-NOT: tflgpu
func.func @fold_every_constant(%x: tensor<1x300xf32>) -> tensor<301x300xf32> {
  %0 = tflgpu.constant dense<1.0> : tensor<f32>
  %1 = tflgpu.broadcast %0 : (tensor<f32>) -> tensor<300x300xf32>
  %2 = tflgpu.concat %x, %1 axis 0 : (tensor<1x300xf32>, tensor<300x300xf32>) -> tensor<301x300xf32>
  func.return %2 : tensor<301x300xf32>
}

// -----

// ExpandCompound.
// CHECK-LABEL: @expand_compound(
// CHECK: tflgpu.mul {{.*}} -> tensor<2x4xf32>
// CHECK: tflgpu.mean {{.*}} -> tensor<2x1xf32>
// CHECK: tflgpu.add {{.*}} -> tensor<2x1xf32>
// CHECK: tflgpu.rsqrt {{.*}} -> tensor<2x1xf32>
// CHECK: tflgpu.mul {{.*}} -> tensor<2x4xf32>
// CHECK: tflgpu.mul {{.*}} -> tensor<2x4xf32>
// CHECK-NOT: tflgpu
func.func @expand_compound(%x: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %0 = tflgpu.constant dense<[-2.0, -1.0, 0.0, 1.0]> : tensor<4xf32>
  %1 = tflgpu.rms_norm %x, %0 epsilon 1.0e-05 : (tensor<2x4xf32>, tensor<4xf32>) -> tensor<2x4xf32>
  func.return %1 : tensor<2x4xf32>
}

// -----

// ArgMinToArgMax.
// CHECK-LABEL: @arg_min_to_arg_max(
// CHECK: tflgpu.neg {{.*}} -> tensor<3x5xf32>
// CHECK: tflgpu.gather {{.*}} -> tensor<3x8xf32>
// CHECK: tflgpu.argmax {{.*}} -> tensor<3x1xi32>
// CHECK-NOT: tflgpu
func.func @arg_min_to_arg_max(%x: tensor<3x5xf32>) -> tensor<3x1xi32> {
  %0 = tflgpu.argmin %x axes [1] : (tensor<3x5xf32>) -> tensor<3x1xi32>
  func.return %0 : tensor<3x1xi32>
}

// -----

// BackwardSliceToGather.
// CHECK-LABEL: @backward_slice_to_gather(
// CHECK: tflgpu.gather {{.*}} -> tensor<2x3xf32>
// CHECK-NOT: tflgpu
func.func @backward_slice_to_gather(%x: tensor<2x5xf32>) -> tensor<2x3xf32> {
  %0 = tflgpu.slice %x starts [0, 4] sizes [2, 3] steps [1, -2]
      : (tensor<2x5xf32>) -> tensor<2x3xf32>
  func.return %0 : tensor<2x3xf32>
}

// -----

// MirrorPadToGather.
// CHECK-LABEL: @mirror_pad_to_gather(
// CHECK: tflgpu.gather {{.*}} -> tensor<1x6x3x2xf32>
// CHECK-NOT: tflgpu
func.func @mirror_pad_to_gather(%x: tensor<1x3x3x2xf32>) -> tensor<1x6x3x2xf32> {
  %0 = tflgpu.pad %x before [0, 2, 0, 0] after [0, 1, 0, 0] mode symmetric
      : (tensor<1x3x3x2xf32>) -> tensor<1x6x3x2xf32>
  func.return %0 : tensor<1x6x3x2xf32>
}

// -----

// FlattenIndices.
// CHECK-LABEL: @flatten_indices(
// CHECK: tflgpu.floor_mod {{.*}} -> tensor<2x2xi32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<4xi32>
// CHECK: tflgpu.gather {{.*}} -> tensor<4x4xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<2x2x4xf32>
// CHECK-NOT: tflgpu
func.func @flatten_indices(%x: tensor<3x4xf32>, %y: tensor<2x2xi32>) -> tensor<2x2x4xf32> {
  %0 = tflgpu.constant dense<3> : tensor<i32>
  %1 = tflgpu.floor_mod %y, %0 : (tensor<2x2xi32>, tensor<i32>) -> tensor<2x2xi32>
  %2 = tflgpu.gather %x, %1 axis 0 : (tensor<3x4xf32>, tensor<2x2xi32>) -> tensor<2x2x4xf32>
  func.return %2 : tensor<2x2x4xf32>
}

// -----

// FlattenIndices, with a batch.
// CHECK-LABEL: @flatten_indices_2(
// CHECK: tflgpu.floor_mod {{.*}} -> tensor<2x2xi32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<1x2x1x2xi32>
// CHECK: tflgpu.add {{.*}} -> tensor<1x2x1x2xi32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<6x4xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<4xi32>
// CHECK: tflgpu.gather {{.*}} -> tensor<4x4xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<2x2x4xf32>
// CHECK-NOT: tflgpu
func.func @flatten_indices_2(%x: tensor<2x3x4xf32>, %y: tensor<2x2xi32>) -> tensor<2x2x4xf32> {
  %0 = tflgpu.constant dense<3> : tensor<i32>
  %1 = tflgpu.floor_mod %y, %0 : (tensor<2x2xi32>, tensor<i32>) -> tensor<2x2xi32>
  %2 = tflgpu.gather %x, %1 axis 1 batch_dims 1
      : (tensor<2x3x4xf32>, tensor<2x2xi32>) -> tensor<2x2x4xf32>
  func.return %2 : tensor<2x2x4xf32>
}

// -----

// GatherZerosFromPad.
// CHECK-LABEL: @gather_zeros_from_pad(
// CHECK: tflgpu.pad {{.*}} -> tensor<1x4x2x4xf32>
// CHECK: tflgpu.gather {{.*}} -> tensor<1x3x2x4xf32>
// CHECK-NOT: tflgpu
func.func @gather_zeros_from_pad(%x: tensor<1x3x2x4xf32>) -> tensor<1x3x2x4xf32> {
  %0 = tflgpu.constant dense<[2, -1, 0]> : tensor<3xi32>
  %1 = tflgpu.gather %x, %0 axis 1 : (tensor<1x3x2x4xf32>, tensor<3xi32>) -> tensor<1x3x2x4xf32>
  func.return %1 : tensor<1x3x2x4xf32>
}

// -----

// ScatterToKnownRows.
// CHECK-LABEL: @scatter_to_known_rows(
// CHECK: tflgpu.gather {{.*}} -> tensor<2x4xf32>
// CHECK: tflgpu.gather {{.*}} -> tensor<2x4xf32>
// CHECK: tflgpu.add {{.*}} -> tensor<2x4xf32>
// CHECK: tflgpu.concat {{.*}} -> tensor<5x4xf32>
// CHECK: tflgpu.gather {{.*}} -> tensor<3x4xf32>
// CHECK: tflgpu.gather {{.*}} -> tensor<1x4xf32>
// CHECK: tflgpu.gather {{.*}} -> tensor<1x4xf32>
// CHECK: tflgpu.add {{.*}} -> tensor<1x4xf32>
// CHECK: tflgpu.concat {{.*}} -> tensor<4x4xf32>
// CHECK: tflgpu.gather {{.*}} -> tensor<3x4xf32>
// CHECK-NOT: tflgpu
func.func @scatter_to_known_rows(%x: tensor<3x4xf32>, %y: tensor<3x4xf32>) -> tensor<3x4xf32> {
  %0 = tflgpu.constant dense<[2, 0, 2]> : tensor<3xi32>
  %1 = tflgpu.scatter %x, %0, %y combine add
      : (tensor<3x4xf32>, tensor<3xi32>, tensor<3x4xf32>) -> tensor<3x4xf32>
  func.return %1 : tensor<3x4xf32>
}

// -----

// TopKOfWholeVectors.
// CHECK-LABEL: @top_k_of_whole_vectors(
// CHECK: tflgpu.reshape {{.*}} -> tensor<1x1x2x7xf32>
// CHECK: tflgpu.concat {{.*}} -> tensor<1x1x2x8xf32>
// CHECK: tflgpu.top_k {{.*}} -> (tensor<1x1x2x3xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<2x3xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<2x3xi32>
// CHECK-NOT: tflgpu
func.func @top_k_of_whole_vectors(%x: tensor<2x7xf32>) -> (tensor<2x3xf32>, tensor<2x3xi32>) {
  %0, %1 = tflgpu.top_k %x k 3 : (tensor<2x7xf32>) -> (tensor<2x3xf32>, tensor<2x3xi32>)
  func.return %0, %1 : tensor<2x3xf32>, tensor<2x3xi32>
}

// -----

// WholePowerToProducts.
// CHECK-LABEL: @whole_power_to_products(
// CHECK: tflgpu.mul {{.*}} -> tensor<2x4xf32>
// CHECK: tflgpu.mul {{.*}} -> tensor<2x4xf32>
// CHECK: tflgpu.mul {{.*}} -> tensor<2x4xf32>
// CHECK-NOT: tflgpu
func.func @whole_power_to_products(%x: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %0 = tflgpu.constant dense<5.0> : tensor<f32>
  %1 = tflgpu.pow %x, %0 : (tensor<2x4xf32>, tensor<f32>) -> tensor<2x4xf32>
  func.return %1 : tensor<2x4xf32>
}

// -----

// ExpandPrelu.
// CHECK-LABEL: @expand_prelu(
// CHECK: tflgpu.minimum {{.*}} -> tensor<2x4xf32>
// CHECK: tflgpu.relu {{.*}} -> tensor<2x4xf32>
// CHECK: tflgpu.mul {{.*}} -> tensor<2x4xf32>
// CHECK: tflgpu.add {{.*}} -> tensor<2x4xf32>
// CHECK-NOT: tflgpu
func.func @expand_prelu(%x: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %0 = tflgpu.constant dense<-1.5> : tensor<f32>
  %1 = tflgpu.prelu %x, %0 : (tensor<2x4xf32>, tensor<f32>) -> tensor<2x4xf32>
  func.return %1 : tensor<2x4xf32>
}

// -----

// UpdateAtRunTime.
// CHECK-LABEL: @update_at_run_time(
// CHECK: tflgpu.floor_mod {{.*}} -> tensor<4xi32>
// CHECK: tflgpu.slice {{.*}} -> tensor<1xi32>
// CHECK: tflgpu.mul {{.*}} -> tensor<1xi32>
// CHECK: tflgpu.cast {{.*}} -> tensor<1xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<1x1x1x1xf32>
// CHECK: tflgpu.tile {{.*}} -> tensor<1x2x2x2xf32>
// CHECK: tflgpu.add {{.*}} -> tensor<1x2x2x2xf32>
// CHECK: tflgpu.update_slice {{.*}} -> tensor<1x2x2x2xf32>
// CHECK-NOT: tflgpu
func.func @update_at_run_time(%x: tensor<1x1x2x2xf32>, %y: tensor<4xi32>) -> tensor<1x2x2x2xf32> {
  %0 = tflgpu.constant dense<[[[[-2.0, -1.0], [0.0, 1.0]], [[2.0, 3.0], [4.0, -2.0]]]]> : tensor<1x2x2x2xf32>
  %1 = tflgpu.constant dense<3> : tensor<i32>
  %2 = tflgpu.floor_mod %y, %1 : (tensor<4xi32>, tensor<i32>) -> tensor<4xi32>
  %3 = tflgpu.update_slice %0, %x, %2
      : (tensor<1x2x2x2xf32>, tensor<1x1x2x2xf32>, tensor<4xi32>) -> tensor<1x2x2x2xf32>
  func.return %3 : tensor<1x2x2x2xf32>
}

// -----

// UpdateAtKnownPlace.
// CHECK-LABEL: @update_at_known_place(
// CHECK: tflgpu.slice {{.*}} -> tensor<1x4xf32>
// CHECK: tflgpu.slice {{.*}} -> tensor<1x4xf32>
// CHECK: tflgpu.concat {{.*}} -> tensor<4x4xf32>
// CHECK-NOT: tflgpu
func.func @update_at_known_place(%x: tensor<4x4xf32>, %y: tensor<2x4xf32>) -> tensor<4x4xf32> {
  %0 = tflgpu.constant dense<[1, 0]> : tensor<2xi32>
  %1 = tflgpu.update_slice %x, %y, %0
      : (tensor<4x4xf32>, tensor<2x4xf32>, tensor<2xi32>) -> tensor<4x4xf32>
  func.return %1 : tensor<4x4xf32>
}
