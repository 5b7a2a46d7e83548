// A work item takes ITEM_TILES tiles down the rows, against ITEM_PANELS panels of weights.
KERNEL_BODY {
  const uint first_tile = get_group_id(ROW_AXIS) * ITEM_TILES;
  const int first_panel = get_group_id(1 - ROW_AXIS) * ITEM_PANELS;
  const uint last_tile = min(first_tile + ITEM_TILES, (uint)TILES_OF(ROWS));
  const int last_panel = min(first_panel + ITEM_PANELS, PANELS);
  _Pragma("unroll 1") for (int panel = first_panel; panel < last_panel; panel++)
    _Pragma("unroll 1") for (uint tile = first_tile; tile < last_tile; tile++)
      multiply_tile(CONTEXT, 0, ROWS, tile, panel);
}
