#include "spec/resources.h"

/* A misspelt key is an unknown one, so these entries would otherwise limit nothing in silence. */
int resources_check(const struct oci_resources *resources, struct error *err)
{
	for_each(device, resources->block_io.weight_device)
		if (!device->weight.set && !device->leaf_weight.set)
			return refuse(
				err,
				"linux.resources.blockIO.weightDevice[%td]: needs weight or leafWeight",
				device - resources->block_io.weight_device.items);
	for_each(device, resources->rdma)
		if (!device->value.hca_handles.set && !device->value.hca_objects.set)
			return refuse(err,
				      "linux.resources.rdma.%.100s: needs hcaHandles or hcaObjects",
				      device->key);
	return 0;
}
