/* What the routes lead to, by the file that has it. */
#pragma once

#include "server/front/request.h"

/* e2b/sandboxes.c, e2b/lists.c */
extern const struct action create_sandbox, describe_sandbox, connect_sandbox, kill_sandbox,
	set_timeout, pause_sandbox, fork_sandbox, take_snapshot, delete_snapshot, set_network,
	measure_sandbox, list_sandboxes, list_snapshots;
/* e2b/process_events.c, e2b/process_control.c */
extern const struct action start_process, connect_process, list_processes, send_input, stream_input,
	close_input, send_signal, resize_terminal;
/* e2b/files.c, e2b/contents.c, e2b/watches.c */
extern const struct action stat_file, make_folder, move_file, remove_file, list_folder, download,
	upload, watch_folder, create_watcher, read_watcher, remove_watcher;
/* e2b/code.c */
extern const struct action run_code, list_contexts, add_context, restart_context, remove_context;
/* own.c, mcp/http.c */
extern const struct action execute_once, show_metrics, mcp_post, mcp_delete;
/* proxy.c */
extern const struct action reach_port, reach_replica;

/* The replica that has, or is to have, the sandbox of a request to /mcp. */
int mcp_replica(struct http_request *request);
