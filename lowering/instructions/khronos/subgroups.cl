// Which threads form a sub-group is the driver's choice. So threads are numbered by their
// sub-groups, of which only the last may be short, and neighbours are then in the same one.
#ifdef cl_khr_subgroups
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#endif
#undef get_local_id
#undef get_global_id
#define get_local_id(axis) \
  (size_t)((axis) ? 0 : get_sub_group_id() * get_max_sub_group_size() + get_sub_group_local_id())
#define get_global_id(axis) (get_group_id(axis) * get_local_size(axis) + get_local_id(axis))
