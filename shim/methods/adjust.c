/* Update, ResizePty and CloseIO: changes to what runs. */
#include "runtime/lifecycle/lifecycle.h"
#include "shim/service.h"

static int update(struct work *work, struct error *err)
{
	static const char name[] = "the resources of Update";
	const Wire__UpdateRequest *request = work->request;
	struct oci_resources resources = {};
	struct json *root;

	return any_parse_json(work->arena, name, request->resources, &root, err) ?: schema_decode(work->arena, name, &oci_resources_schema, root, &resources, err) ?: container_update(&work->container, &resources, err);
}

void serve_update(const struct order *order)
{
	static const struct task_job job = {update, .locks = true};
	const Wire__UpdateRequest *request = order->request;

	/* A request may hold nothing but annotations, which no running container can take. */
	if (request->resources)
		task_run(order, &job);
	else
		rpc_reply(order->rpc, NULL);
}

void serve_resize(const struct order *order)
{
	const Wire__ResizeRequest *request = order->request;
	const struct oci_console_size size = {request->height, request->width};
	int result = size.height == request->height && size.width == request->width
			     ? process_resize(order->process, size)
			     : -ERANGE;

	if (result < 0)
		rpc_fail(order->rpc, WIRE__CODE__INVALID_ARGUMENT, "resize the terminal: %s",
			 strerror(-result));
	else
		rpc_reply(order->rpc, NULL);
}

void serve_close(const struct order *order)
{
	const Wire__CloseRequest *request = order->request;

	if (request->input)
		process_close_input(order->process);
	rpc_reply(order->rpc, NULL);
}
