// RUN: gpu-opt -p 'use-winograd{target=mali},fuse-elementwise,select-kernels' %s | filecheck %s
// RUN: gpu-opt -p 'use-winograd{target=mali precision=f16}' %s | filecheck %s --check-prefix=HALVES
// RUN: gpu-opt -p 'use-winograd{target=adreno}' %s | filecheck %s --check-prefix=SHALLOW

!x = tensor<1x24x22x64xf32>
!w = tensor<64x3x3x64xf32>
!b = tensor<64xf32>

// CHECK: %[[PATCHES:.*]] = tflgpu.winograd_input %x pads [1, 1, 1, 1] tile 4 {kernel = #tflgpu.kernel<winograd,
// CHECK-SAME: -> tensor<1x1x36x2304xf32>
// CHECK-NEXT: tflgpu.conv2d %[[PATCHES]], %{{.*}} {kernel = #tflgpu.kernel<conv_direct,
// CHECK-SAME: tensor<2304x1x1x64xf32>
// CHECK-NEXT: tflgpu.fused
// CHECK-NEXT: tflgpu.winograd_output %{{.*}} size [24, 22] floor {{.*}} tile 4
// CHECK-NEXT: tflgpu.add %{{.*}}, %bias
// CHECK-NEXT: tflgpu.add %{{.*}}, %x
// CHECK-NEXT: tflgpu.relu

// HALVES: tflgpu.winograd_input %x pads [1, 1, 1, 1] tile 2

// SHALLOW-NOT: tflgpu.winograd_input
// SHALLOW: tflgpu.conv2d %x, %weights, %bias

func.func @main(%x: !x) -> !x {
  %weights = tflgpu.constant dense<0.5> : !w
  %bias = tflgpu.constant dense<0.25> : !b
  %conv = tflgpu.conv2d %x, %weights, %bias pads [1, 1, 1, 1] : (!x, !w, !b) -> !x
  %sum = tflgpu.add %conv, %x : (!x, !x) -> !x
  %y = tflgpu.relu %sum : (!x) -> !x
  func.return %y : !x
}
