/* The part of host.h that needs the machine's topology. */
#include "base/host.h"

#include <hwloc.h>

/* NULL on failure. Operating-system devices stay filtered out, since finding them starts OpenCL and display drivers. */
static hwloc_topology_t load_topology(bool with_pci)
{
    hwloc_topology_t topology = NULL;
    if (hwloc_topology_init(&topology) != 0)
        return NULL;
    if (with_pci)
        hwloc_topology_set_type_filter(topology, HWLOC_OBJ_PCI_DEVICE, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    if (hwloc_topology_load(topology) == 0)
        return topology;
    hwloc_topology_destroy(topology);
    return NULL;
}

int drs_host_node_near(const char *pci_address)
{
    hwloc_topology_t topology = *pci_address ? load_topology(true) : NULL;
    if (!topology)
        return DRS_ANY_NODE;
    hwloc_obj_t device = hwloc_get_pcidev_by_busidstring(topology, pci_address);
    hwloc_const_nodeset_t near = device ? hwloc_get_non_io_ancestor_obj(topology, device)->nodeset : NULL;
    const bool has_choice = near && !hwloc_bitmap_isequal(near, hwloc_topology_get_topology_nodeset(topology));
    const int node = has_choice && !hwloc_bitmap_iszero(near) ? hwloc_bitmap_first(near) : DRS_ANY_NODE;
    hwloc_topology_destroy(topology);
    return node;
}

bool drs_host_bind_thread(int numa_node)
{
    hwloc_topology_t topology = numa_node == DRS_ANY_NODE ? NULL : load_topology(false);
    if (!topology)
        return false;
    hwloc_obj_t node = hwloc_get_numanode_obj_by_os_index(topology, (unsigned)numa_node);
    hwloc_cpuset_t cores = hwloc_bitmap_alloc();
    const bool bound = node && cores && hwloc_get_cpubind(topology, cores, HWLOC_CPUBIND_THREAD) == 0 &&
                       hwloc_bitmap_and(cores, cores, node->cpuset) == 0 && !hwloc_bitmap_iszero(cores) &&
                       hwloc_set_cpubind(topology, cores, HWLOC_CPUBIND_THREAD) == 0;
    hwloc_bitmap_free(cores);
    hwloc_topology_destroy(topology);
    return bound;
}
