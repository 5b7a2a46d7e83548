// RUN: gpu-opt --sink-reshapes --remarks %s 2> %t | filecheck %s
// RUN: filecheck %s --check-prefix=REMARK < %t

// CHECK-LABEL: @chain(
func.func @chain(%x: tensor<6x2xf32>, %w: tensor<4x2xf32>) -> tensor<2x3x2x2xf32> {
  // CHECK-NEXT: %a = tflgpu.fully_connected
  // CHECK-NEXT: %c = tflgpu.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  // CHECK-NEXT: %[[SUM:.*]] = tflgpu.add %a, %c : {{.*}} -> tensor<6x4xf32>
  // CHECK-NEXT: %[[RELU:.*]] = tflgpu.relu %[[SUM]]
  // CHECK-NEXT: tflgpu.reshape %[[RELU]] : (tensor<6x4xf32>) -> tensor<2x3x2x2xf32>
  %c = tflgpu.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %a = tflgpu.fully_connected %x, %w : (tensor<6x2xf32>, tensor<4x2xf32>) -> tensor<6x4xf32>
  %r = tflgpu.reshape %a : (tensor<6x4xf32>) -> tensor<2x3x2x2xf32>
  %b = tflgpu.add %r, %c : (tensor<2x3x2x2xf32>, tensor<2x2xf32>) -> tensor<2x3x2x2xf32>
  %y = tflgpu.relu %b : (tensor<2x3x2x2xf32>) -> tensor<2x3x2x2xf32>
  func.return %y : tensor<2x3x2x2xf32>
}

// CHECK-LABEL: @diamond(
func.func @diamond(%x: tensor<6x4xf32>) -> tensor<24xf32> {
  // CHECK-NEXT: tflgpu.softmax
  // CHECK-NEXT: %gate = tflgpu.sigmoid %a
  // CHECK-NEXT: tflgpu.mul %a, %gate
  // CHECK-NEXT: tflgpu.reshape
  %a = tflgpu.softmax %x : (tensor<6x4xf32>) -> tensor<6x4xf32>
  %r = tflgpu.reshape %a : (tensor<6x4xf32>) -> tensor<24xf32>
  %gate = tflgpu.sigmoid %r : (tensor<24xf32>) -> tensor<24xf32>
  %y = tflgpu.mul %r, %gate : (tensor<24xf32>, tensor<24xf32>) -> tensor<24xf32>
  func.return %y : tensor<24xf32>
}

// CHECK-LABEL: @two_reshapes_become_one(
func.func @two_reshapes_become_one(%x: tensor<6x4xf32>, %z: tensor<6x4xf32>) -> tensor<24xi1> {
  // CHECK-NEXT: tflgpu.softmax
  // CHECK-NEXT: tflgpu.less %z, %a
  // CHECK-NEXT: tflgpu.reshape {{.*}} : (tensor<6x4xi1>) -> tensor<24xi1>
  %a = tflgpu.softmax %x : (tensor<6x4xf32>) -> tensor<6x4xf32>
  %r = tflgpu.reshape %a : (tensor<6x4xf32>) -> tensor<24xf32>
  %q = tflgpu.reshape %z : (tensor<6x4xf32>) -> tensor<24xf32>
  %y = tflgpu.less %q, %r : (tensor<24xf32>, tensor<24xf32>) -> tensor<24xi1>
  func.return %y : tensor<24xi1>
}

// CHECK-LABEL: @constant_straddles_an_axis(
func.func @constant_straddles_an_axis(%x: tensor<6x4xf32>) -> tensor<8x3xf32> {
  // CHECK: tflgpu.reshape
  // CHECK-NEXT: tflgpu.mul %r
  // REMARK: 'tflgpu.reshape' is not moved below its users
  %c = tflgpu.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32>
  %a = tflgpu.softmax %x : (tensor<6x4xf32>) -> tensor<6x4xf32>
  %r = tflgpu.reshape %a : (tensor<6x4xf32>) -> tensor<8x3xf32>
  %y = tflgpu.mul %r, %c : (tensor<8x3xf32>, tensor<3xf32>) -> tensor<8x3xf32>
  func.return %y : tensor<8x3xf32>
}

// CHECK-LABEL: @other_operand_would_need_a_reshape(
func.func @other_operand_would_need_a_reshape(%x: tensor<6x4xf32>, %z: tensor<24xf32>)
    -> tensor<24xf32> {
  // CHECK: tflgpu.add %r, %z
  %a = tflgpu.softmax %x : (tensor<6x4xf32>) -> tensor<6x4xf32>
  %r = tflgpu.reshape %a : (tensor<6x4xf32>) -> tensor<24xf32>
  %y = tflgpu.add %r, %z : (tensor<24xf32>, tensor<24xf32>) -> tensor<24xf32>
  func.return %y : tensor<24xf32>
}

// CHECK-LABEL: @user_widens(
func.func @user_widens(%x: tensor<6x4xf32>) -> tensor<24x2xf32> {
  // CHECK: tflgpu.add %r, %c
  %c = tflgpu.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %a = tflgpu.softmax %x : (tensor<6x4xf32>) -> tensor<6x4xf32>
  %r = tflgpu.reshape %a : (tensor<6x4xf32>) -> tensor<24x1xf32>
  %y = tflgpu.add %r, %c : (tensor<24x1xf32>, tensor<2xf32>) -> tensor<24x2xf32>
  func.return %y : tensor<24x2xf32>
}

// CHECK-LABEL: @reshape_is_returned(
func.func @reshape_is_returned(%x: tensor<6x4xf32>) -> (tensor<24xf32>, tensor<24xf32>) {
  // CHECK: tflgpu.relu %r
  %a = tflgpu.softmax %x : (tensor<6x4xf32>) -> tensor<6x4xf32>
  %r = tflgpu.reshape %a : (tensor<6x4xf32>) -> tensor<24xf32>
  %y = tflgpu.relu %r : (tensor<24xf32>) -> tensor<24xf32>
  func.return %y, %r : tensor<24xf32>, tensor<24xf32>
}

// CHECK-LABEL: @nothing_to_fuse_with(
func.func @nothing_to_fuse_with(%x: tensor<6x4xf32>) -> tensor<24xf32> {
  // CHECK: tflgpu.relu %r
  %r = tflgpu.reshape %x : (tensor<6x4xf32>) -> tensor<24xf32>
  %y = tflgpu.relu %r : (tensor<24xf32>) -> tensor<24xf32>
  func.return %y : tensor<24xf32>
}

// CHECK-LABEL: @shared_sources_of_two_reshapes(
func.func @shared_sources_of_two_reshapes(%x: tensor<6x4xf32>)
    -> (tensor<24xf32>, tensor<6x4xf32>, tensor<6x4xf32>) {
  // CHECK: %[[Y:.*]] = tflgpu.mul %a, %b
  // CHECK-NEXT: tflgpu.reshape %[[Y]]
  %a = tflgpu.softmax %x : (tensor<6x4xf32>) -> tensor<6x4xf32>
  %b = tflgpu.exp %x : (tensor<6x4xf32>) -> tensor<6x4xf32>
  %r = tflgpu.reshape %a : (tensor<6x4xf32>) -> tensor<24xf32>
  %s = tflgpu.reshape %b : (tensor<6x4xf32>) -> tensor<24xf32>
  %y = tflgpu.mul %r, %s : (tensor<24xf32>, tensor<24xf32>) -> tensor<24xf32>
  func.return %y, %a, %b : tensor<24xf32>, tensor<6x4xf32>, tensor<6x4xf32>
}
