// RUN: gpu-opt --split-input-file --legalize-for-delegate %s | filecheck %s

// BroadcastToTile.
// CHECK-LABEL: @broadcast_to_tile(
// CHECK: tflgpu.reshape {{.*}} -> tensor<1x4x1x8xf32>
// CHECK: tflgpu.tile {{.*}} -> tensor<1x4x2x8xf32>
// CHECK-NOT: tflgpu
func.func @broadcast_to_tile(%x: tensor<4x1x8xf32>) -> tensor<1x4x2x8xf32> {
  %0 = tflgpu.broadcast %x : (tensor<4x1x8xf32>) -> tensor<1x4x2x8xf32>
  func.return %0 : tensor<1x4x2x8xf32>
}

// -----

// BroadcastInItsUser.
// CHECK-LABEL: @broadcast_in_its_user(
// CHECK: tflgpu.sub {{.*}} -> tensor<2x4xf32>
// CHECK-NOT: tflgpu
func.func @broadcast_in_its_user(%x: tensor<2x1xf32>, %y: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %0 = tflgpu.broadcast %x : (tensor<2x1xf32>) -> tensor<2x4xf32>
  %1 = tflgpu.sub %0, %y : (tensor<2x4xf32>, tensor<2x4xf32>) -> tensor<2x4xf32>
  func.return %1 : tensor<2x4xf32>
}

// -----

// WidenOneOperand.
// CHECK-LABEL: @widen_one_operand(
// CHECK: tflgpu.tile {{.*}} -> tensor<1x1x3x4xf32>
// CHECK: tflgpu.add {{.*}} -> tensor<1x1x3x4xf32>
// CHECK-NOT: tflgpu
func.func @widen_one_operand(%x: tensor<1x1x3x1xf32>) -> tensor<1x1x3x4xf32> {
  %0 = tflgpu.constant dense<[-2.0, -1.0, 0.0, 1.0]> : tensor<4xf32>
  %1 = tflgpu.add %x, %0 : (tensor<1x1x3x1xf32>, tensor<4xf32>) -> tensor<1x1x3x4xf32>
  func.return %1 : tensor<1x1x3x4xf32>
}

// -----

// AlignRanks.
// CHECK-LABEL: @align_ranks(
// CHECK: tflgpu.reshape {{.*}} -> tensor<1x3x4xf32>
// CHECK: tflgpu.sub {{.*}} -> tensor<2x3x4xf32>
// CHECK-NOT: tflgpu
func.func @align_ranks(%x: tensor<2x3x4xf32>, %y: tensor<3x4xf32>) -> tensor<2x3x4xf32> {
  %0 = tflgpu.sub %x, %y : (tensor<2x3x4xf32>, tensor<3x4xf32>) -> tensor<2x3x4xf32>
  func.return %0 : tensor<2x3x4xf32>
}

// -----

// AlignRanks, beside a constant.
// CHECK-LABEL: @align_ranks_2(
// CHECK: tflgpu.reshape {{.*}} -> tensor<1x1x2x3xf32>
// CHECK: tflgpu.mul {{.*}} -> tensor<1x1x2x3xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<2x3xf32>
// CHECK-NOT: tflgpu
func.func @align_ranks_2(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %0 = tflgpu.constant dense<[[-2.0, -1.0, 0.0], [1.0, 2.0, 3.0]]> : tensor<2x3xf32>
  %1 = tflgpu.mul %x, %0 : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  func.return %1 : tensor<2x3xf32>
}

// -----

// WidenSelect.
// CHECK-LABEL: @widen_select(
// CHECK: tflgpu.greater {{.*}} -> tensor<2x4xi1>
// CHECK: tflgpu.reshape {{.*}} -> tensor<1x1x1x4xf32>
// CHECK: tflgpu.tile {{.*}} -> tensor<1x1x2x4xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<1x1x2x4xi1>
// CHECK: tflgpu.select {{.*}} -> tensor<1x1x2x4xf32>
// CHECK: tflgpu.reshape {{.*}} -> tensor<2x4xf32>
// CHECK-NOT: tflgpu
func.func @widen_select(%x: tensor<2x4xf32>, %y: tensor<4xf32>) -> tensor<2x4xf32> {
  %0 = tflgpu.constant dense<0.0> : tensor<f32>
  %1 = tflgpu.greater %x, %0 : (tensor<2x4xf32>, tensor<f32>) -> tensor<2x4xi1>
  %2 = tflgpu.constant dense<0.0> : tensor<f32>
  %3 = tflgpu.select %1, %y, %2 : (tensor<2x4xi1>, tensor<4xf32>, tensor<f32>) -> tensor<2x4xf32>
  func.return %3 : tensor<2x4xf32>
}
