pkglibexec_PROGRAMS += runcage-server runcage-front

# The same command line as runcage's, with only `serve` and `mcp`.
runcage_server_LDADD = libruncage.a $(library_libs) $(NETTLE_LIBS)
runcage_server_SOURCES = \
	cli/main.c \
	cli/options.c \
	cli/output.c \
	cli/pool.c \
	cli/sandbox_options.c \
	cli/serve.c \
	cli/snapshot.c \
	%D%/broker/broker.c \
	%D%/broker/calls.c \
	%D%/broker/contexts.c \
	%D%/broker/copies.c \
	%D%/broker/create.c \
	%D%/broker/describe.c \
	%D%/broker/entry.c \
	%D%/broker/entry.h \
	%D%/broker/hello.c \
	%D%/broker/keys.c \
	%D%/broker/mcp.c \
	%D%/broker/measure.c \
	%D%/broker/network.c \
	%D%/broker/network.h \
	%D%/broker/peers.c \
	%D%/broker/secrets.c \
	%D%/broker/serve.c \
	%D%/broker/server.h \
	%D%/broker/states.c \
	%D%/broker/sweep.c \
	%D%/broker/sweep.h \
	%D%/broker/templates.c \
	%D%/broker/warmth.c \
	%D%/broker/worker.c \
	%D%/broker/worker.h \
	%D%/order.h

runcage_front_LDADD = libruncage.a $(library_libs) $(FRONT_LIBS) $(NETTLE_LIBS)
runcage_front_SOURCES = \
	%D%/front/actions.h \
	%D%/front/certificate.c \
	%D%/front/certificate.h \
	%D%/front/connections.c \
	%D%/front/connections.h \
	%D%/front/e2b/code.c \
	%D%/front/e2b/contents.c \
	%D%/front/e2b/describe.c \
	%D%/front/e2b/e2b.h \
	%D%/front/e2b/files.c \
	%D%/front/e2b/lists.c \
	%D%/front/e2b/network.c \
	%D%/front/e2b/process_control.c \
	%D%/front/e2b/process_events.c \
	%D%/front/e2b/process_message.h \
	%D%/front/e2b/rpc.c \
	%D%/front/e2b/sandboxes.c \
	%D%/front/e2b/watches.c \
	%D%/front/file_tool.c \
	%D%/front/file_tool.h \
	%D%/front/front.h \
	%D%/front/http.c \
	%D%/front/link.c \
	%D%/front/link.h \
	%D%/front/main.c \
	%D%/front/mcp/http.c \
	%D%/front/mcp/mcp.h \
	%D%/front/mcp/protocol.c \
	%D%/front/mcp/streams.c \
	%D%/front/mcp/tools.c \
	%D%/front/own.c \
	%D%/front/parse/envelope.c \
	%D%/front/parse/envelope.h \
	%D%/front/parse/host.c \
	%D%/front/parse/host.h \
	%D%/front/parse/multipart.c \
	%D%/front/parse/multipart.h \
	%D%/front/parse/response.c \
	%D%/front/parse/response.h \
	%D%/front/proxy.c \
	%D%/front/replicas.c \
	%D%/front/replicas.h \
	%D%/front/request.c \
	%D%/front/request.h \
	%D%/front/respond.c \
	%D%/front/routes.c \
	%D%/front/upgrade.c \
	%D%/front/upstream.c \
	%D%/front/upstream.h
