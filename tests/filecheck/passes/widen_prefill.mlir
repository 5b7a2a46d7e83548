// RUN: gpu-opt --widen-prefill=chunks=3 --remarks %s 2> %t | filecheck %s
// RUN: filecheck %s --check-prefix=WHY --input-file %t

// Every tensor with a row for each token grows. The cache, the weights and the starts stay, and
// the output goes.
// CHECK-LABEL: func.func @widened(%embeddings: tensor<1x6x4xf32>, %input_pos: tensor<6xi32>, %mask: tensor<1x1x6x8xi1>)
// CHECK-NOT:   ->
// CHECK-NEXT:  %old = tflgpu.read_state id "cache"
// CHECK:       %y = tflgpu.fully_connected %embeddings, %w : (tensor<1x6x4xf32>, tensor<4x4xf32>) -> tensor<1x6x4xf32>
// CHECK-NEXT:  %half = tflgpu.slice %y starts [0, 0, 2] sizes [1, 6, 2]
// CHECK-NEXT:  %new = tflgpu.reshape %half : (tensor<1x6x2xf32>) -> tensor<1x6x1x2xf32>
// CHECK-NEXT:  %first = tflgpu.slice %input_pos starts [0] sizes [1]
// CHECK-NEXT:  %at = tflgpu.pad %first
// CHECK-NEXT:  %cache = tflgpu.update_slice %old, %new, %at : {{.*}} -> tensor<1x8x1x2xf32>
// CHECK-NEXT:  %seen = tflgpu.attention %new, %cache, %cache, %mask {{.*}} -> tensor<1x6x1x2xf32>
// CHECK-NEXT:  %next = tflgpu.update_slice %later, %seen, %at
// CHECK-NEXT:  tflgpu.write_state %old, %cache
// CHECK-NEXT:  tflgpu.write_state %later, %next
// CHECK-NEXT:  func.return{{$}}
func.func @widened(%embeddings: tensor<1x2x4xf32>, %input_pos: tensor<2xi32>, %mask: tensor<1x1x2x8xi1>) -> tensor<1x2x1x2xf32> attributes {tflgpu.signature = #tflgpu.text<"widened">} {
  %old = tflgpu.read_state id "cache" : () -> tensor<1x8x1x2xf32>
  %later = tflgpu.read_state id "later" : () -> tensor<1x8x1x2xf32>
  %w = tflgpu.constant dense<0.5> : tensor<4x4xf32>
  %y = tflgpu.fully_connected %embeddings, %w : (tensor<1x2x4xf32>, tensor<4x4xf32>) -> tensor<1x2x4xf32>
  %half = tflgpu.slice %y starts [0, 0, 2] sizes [1, 2, 2] steps [1, 1, 1] : (tensor<1x2x4xf32>) -> tensor<1x2x2xf32>
  %new = tflgpu.reshape %half : (tensor<1x2x2xf32>) -> tensor<1x2x1x2xf32>
  %first = tflgpu.slice %input_pos starts [0] sizes [1] steps [1] : (tensor<2xi32>) -> tensor<1xi32>
  %at = tflgpu.pad %first before [1] after [2] : (tensor<1xi32>) -> tensor<4xi32>
  %cache = tflgpu.update_slice %old, %new, %at : (tensor<1x8x1x2xf32>, tensor<1x2x1x2xf32>, tensor<4xi32>) -> tensor<1x8x1x2xf32>
  %seen = tflgpu.attention %new, %cache, %cache, %mask scale 1.0 : (tensor<1x2x1x2xf32>, tensor<1x8x1x2xf32>, tensor<1x8x1x2xf32>, tensor<1x1x2x8xi1>) -> tensor<1x2x1x2xf32>
  %next = tflgpu.update_slice %later, %seen, %at : (tensor<1x8x1x2xf32>, tensor<1x2x1x2xf32>, tensor<4xi32>) -> tensor<1x8x1x2xf32>
  %logits = tflgpu.neg %seen : (tensor<1x2x1x2xf32>) -> tensor<1x2x1x2xf32>
  tflgpu.write_state %old, %cache : (tensor<1x8x1x2xf32>, tensor<1x8x1x2xf32>) -> ()
  tflgpu.write_state %later, %next : (tensor<1x8x1x2xf32>, tensor<1x8x1x2xf32>) -> ()
  func.return %logits : tensor<1x2x1x2xf32>
}

// WHY: 'tflgpu.add' reads a state as the call before left it, so the prefill is not widened
// CHECK-LABEL: func.func @recurrence(%embeddings: tensor<1x2x4xf32>, %input_pos: tensor<2xi32>) -> tensor<1x2x4xf32>
func.func @recurrence(%embeddings: tensor<1x2x4xf32>, %input_pos: tensor<2xi32>) -> tensor<1x2x4xf32> attributes {tflgpu.signature = #tflgpu.text<"recurrence">} {
  %old = tflgpu.read_state id "sum" : () -> tensor<1x2x4xf32>
  %new = tflgpu.add %old, %embeddings : (tensor<1x2x4xf32>, tensor<1x2x4xf32>) -> tensor<1x2x4xf32>
  tflgpu.write_state %old, %new : (tensor<1x2x4xf32>, tensor<1x2x4xf32>) -> ()
  func.return %new : tensor<1x2x4xf32>
}

// WHY: 'tflgpu.cumsum' mixes tokens, so the prefill is not widened
// CHECK-LABEL: func.func @mixes(%embeddings: tensor<1x2x4xf32>, %input_pos: tensor<2xi32>)
func.func @mixes(%embeddings: tensor<1x2x4xf32>, %input_pos: tensor<2xi32>) attributes {tflgpu.signature = #tflgpu.text<"mixes">} {
  %old = tflgpu.read_state id "sums" : () -> tensor<1x8x4xf32>
  %new = tflgpu.cumsum %embeddings axis 1 : (tensor<1x2x4xf32>) -> tensor<1x2x4xf32>
  %first = tflgpu.slice %input_pos starts [0] sizes [1] steps [1] : (tensor<2xi32>) -> tensor<1xi32>
  %at = tflgpu.pad %first before [1] after [1] : (tensor<1xi32>) -> tensor<3xi32>
  %cache = tflgpu.update_slice %old, %new, %at : (tensor<1x8x4xf32>, tensor<1x2x4xf32>, tensor<3xi32>) -> tensor<1x8x4xf32>
  tflgpu.write_state %old, %cache : (tensor<1x8x4xf32>, tensor<1x8x4xf32>) -> ()
  func.return
}

// WHY: 'func.func' has no room for 6 tokens, so the prefill is not widened
// CHECK-LABEL: func.func @short(%embeddings: tensor<1x2x4xf32>, %input_pos: tensor<2xi32>)
func.func @short(%embeddings: tensor<1x2x4xf32>, %input_pos: tensor<2xi32>) attributes {tflgpu.signature = #tflgpu.text<"short">} {
  %old = tflgpu.read_state id "short" : () -> tensor<1x5x4xf32>
  %first = tflgpu.slice %input_pos starts [0] sizes [1] steps [1] : (tensor<2xi32>) -> tensor<1xi32>
  %at = tflgpu.pad %first before [1] after [1] : (tensor<1xi32>) -> tensor<3xi32>
  %cache = tflgpu.update_slice %old, %embeddings, %at : (tensor<1x5x4xf32>, tensor<1x2x4xf32>, tensor<3xi32>) -> tensor<1x5x4xf32>
  tflgpu.write_state %old, %cache : (tensor<1x5x4xf32>, tensor<1x5x4xf32>) -> ()
  func.return
}
