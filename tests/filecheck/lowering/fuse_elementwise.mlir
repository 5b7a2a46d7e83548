// RUN: gpu-opt --fuse-elementwise --split-input-file %s | filecheck %s

// A chain and a diamond finish their producer's store.
// CHECK-LABEL: @chain_and_diamond(
func.func @chain_and_diamond(%x: tensor<3x5xf32>, %w: tensor<5x5xf32>) -> tensor<3x5xf32> {
  // CHECK-NEXT: tflgpu.fused {
  // CHECK-NEXT: tflgpu.fully_connected
  // CHECK-NEXT: tflgpu.sigmoid
  // CHECK-NEXT: tflgpu.mul
  // CHECK-NEXT: tflgpu.sub %x,
  // CHECK-NEXT: tflgpu.yield
  // CHECK-NEXT: }
  // CHECK-NEXT: func.return
  %a = tflgpu.fully_connected %x, %w : (tensor<3x5xf32>, tensor<5x5xf32>) -> tensor<3x5xf32>
  %b = tflgpu.sigmoid %a : (tensor<3x5xf32>) -> tensor<3x5xf32>
  %c = tflgpu.mul %a, %b : (tensor<3x5xf32>, tensor<3x5xf32>) -> tensor<3x5xf32>
  %y = tflgpu.sub %x, %c : (tensor<3x5xf32>, tensor<3x5xf32>) -> tensor<3x5xf32>
  func.return %y : tensor<3x5xf32>
}

// -----

// A kernel has one result, so a returned intermediate ends its group.
// CHECK-LABEL: @returned_intermediate(
func.func @returned_intermediate(%x: tensor<3x5xf32>, %w: tensor<5x5xf32>)
    -> (tensor<3x5xf32>, tensor<3x5xf32>) {
  // CHECK-NEXT: %a = tflgpu.fully_connected
  // CHECK-NEXT: %y = tflgpu.relu %a
  %a = tflgpu.fully_connected %x, %w : (tensor<3x5xf32>, tensor<5x5xf32>) -> tensor<3x5xf32>
  %y = tflgpu.relu %a : (tensor<3x5xf32>) -> tensor<3x5xf32>
  func.return %a, %y : tensor<3x5xf32>, tensor<3x5xf32>
}

// -----

// Of two layers that meet in an add, one takes it.
// CHECK-LABEL: @two_producers(
func.func @two_producers(%x: tensor<3x5xf32>, %v: tensor<5x5xf32>, %w: tensor<5x5xf32>)
    -> tensor<3x5xf32> {
  // CHECK-NEXT: %a = tflgpu.fully_connected %x, %v
  // CHECK-NEXT: tflgpu.fused {
  // CHECK-NEXT: %b = tflgpu.fully_connected %x, %w
  // CHECK-NEXT: tflgpu.add %a, %b
  %a = tflgpu.fully_connected %x, %v : (tensor<3x5xf32>, tensor<5x5xf32>) -> tensor<3x5xf32>
  %b = tflgpu.fully_connected %x, %w : (tensor<3x5xf32>, tensor<5x5xf32>) -> tensor<3x5xf32>
  %y = tflgpu.add %a, %b : (tensor<3x5xf32>, tensor<3x5xf32>) -> tensor<3x5xf32>
  func.return %y : tensor<3x5xf32>
}

// -----

// An op that broadcasts its producer's result has another grid than the producer's kernel.
// CHECK-LABEL: @broadcast_result(
func.func @broadcast_result(%x: tensor<3x5xf32>) -> tensor<3x5xf32> {
  // CHECK-NEXT: %mean = tflgpu.mean
  // CHECK-NEXT: %y = tflgpu.sub %x, %mean
  %mean = tflgpu.mean %x axes [1] : (tensor<3x5xf32>) -> tensor<3x1xf32>
  %y = tflgpu.sub %x, %mean : (tensor<3x5xf32>, tensor<3x1xf32>) -> tensor<3x5xf32>
  func.return %y : tensor<3x5xf32>
}

// -----

// Data movement, and work that is done once for each element, go into the reader.
// CHECK-LABEL: @into_a_reduction(
func.func @into_a_reduction(%x: tensor<3x5xf32>) -> tensor<5x1xf32> {
  // CHECK-NEXT: tflgpu.fused {
  // CHECK-NEXT: tflgpu.transpose
  // CHECK-NEXT: tflgpu.exp
  // CHECK-NEXT: tflgpu.sum
  // CHECK-NEXT: tflgpu.yield
  %a = tflgpu.transpose %x permutation [1, 0] : (tensor<3x5xf32>) -> tensor<5x3xf32>
  %b = tflgpu.exp %a : (tensor<5x3xf32>) -> tensor<5x3xf32>
  %y = tflgpu.sum %b axes [1] : (tensor<5x3xf32>) -> tensor<5x1xf32>
  func.return %y : tensor<5x1xf32>
}

// -----

// This pool would compute each exponential sixteen times.
// CHECK-LABEL: @repeated_work(
func.func @repeated_work(%x: tensor<1x20x20x4xf32>) -> tensor<1x17x17x4xf32> {
  // CHECK-NEXT: %a = tflgpu.exp
  // CHECK-NEXT: %y = tflgpu.max_pool2d %a
  %a = tflgpu.exp %x : (tensor<1x20x20x4xf32>) -> tensor<1x20x20x4xf32>
  %y = tflgpu.max_pool2d %a window [4, 4] : (tensor<1x20x20x4xf32>) -> tensor<1x17x17x4xf32>
  func.return %y : tensor<1x17x17x4xf32>
}

// -----

// A product reads its operands many times, so a rescale stays out of it. A pad takes one in.
// CHECK-LABEL: @repeated_rescale(
func.func @repeated_rescale(%x: tensor<3x5xi32>, %w: tensor<5x5xf32>, %n: tensor<i32>) -> (tensor<3x5xf32>, tensor<3x8xi8>) {
  // CHECK-NEXT: %a = tflgpu.rescale
  // CHECK-NEXT: tflgpu.fused {
  // CHECK-NEXT: tflgpu.cast %a
  // CHECK-NEXT: tflgpu.matmul
  // CHECK: tflgpu.fused {
  // CHECK-NEXT: tflgpu.rescale
  // CHECK-NEXT: tflgpu.pad
  %a = tflgpu.rescale %x, %n, %n range [0, 127] : (tensor<3x5xi32>, tensor<i32>, tensor<i32>) -> tensor<3x5xi8>
  %b = tflgpu.cast %a : (tensor<3x5xi8>) -> tensor<3x5xf32>
  %y = tflgpu.matmul %b, %w : (tensor<3x5xf32>, tensor<5x5xf32>) -> tensor<3x5xf32>
  %c = tflgpu.rescale %x, %n, %n range [0, 99] : (tensor<3x5xi32>, tensor<i32>, tensor<i32>) -> tensor<3x5xi8>
  %z = tflgpu.pad %c before [0, 0] after [0, 3] : (tensor<3x5xi8>) -> tensor<3x8xi8>
  func.return %y, %z : tensor<3x5xf32>, tensor<3x8xi8>
}

// -----

// A side branch can't finish a store whose result others need, so it goes to its reader.
// CHECK-LABEL: @side_branch(
func.func @side_branch(%x: tensor<3x5xf32>, %w: tensor<5x5xf32>) -> tensor<3x5xf32> {
  // CHECK-NEXT: %a = tflgpu.fully_connected
  // CHECK-NEXT: tflgpu.fused {
  // CHECK-NEXT: tflgpu.square %a
  // CHECK-NEXT: tflgpu.sum
  // CHECK-NEXT: tflgpu.yield
  %a = tflgpu.fully_connected %x, %w : (tensor<3x5xf32>, tensor<5x5xf32>) -> tensor<3x5xf32>
  %b = tflgpu.square %a : (tensor<3x5xf32>) -> tensor<3x5xf32>
  %c = tflgpu.sum %b axes [1] : (tensor<3x5xf32>) -> tensor<3x1xf32>
  %y = tflgpu.div %a, %c : (tensor<3x5xf32>, tensor<3x1xf32>) -> tensor<3x5xf32>
  func.return %y : tensor<3x5xf32>
}

// -----

// An op with a kernel of its own keeps it.
// CHECK-LABEL: @pinned(
func.func @pinned(%x: tensor<3x5xf32>) -> tensor<3x5xf32> {
  // CHECK-NEXT: %a = tflgpu.exp %x {kernel = #tflgpu.kernel<map>}
  // CHECK-NEXT: %y = tflgpu.neg %a
  %a = tflgpu.exp %x {kernel = #tflgpu.kernel<map>} : (tensor<3x5xf32>) -> tensor<3x5xf32>
  %y = tflgpu.neg %a : (tensor<3x5xf32>) -> tensor<3x5xf32>
  func.return %y : tensor<3x5xf32>
}
