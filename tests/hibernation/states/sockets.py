"""Sockets of each family that a sandbox can make."""

import os
import select
import socket
import struct

from . import counting, state


def unix(kind=socket.SOCK_STREAM):
    return socket.socket(socket.AF_UNIX, kind)


def listen(server, address):
    server.bind(address)
    server.listen()
    return server


def accepts(server, address):
    def check():
        with socket.socket(server.family) as client:
            client.connect(address)
            with server.accept()[0] as peer:
                peer.send(b"hello")
            assert client.recv(9) == b"hello"
    return check


def carries(sender, receiver, *address):
    """One message is always on its way."""
    def send(number):
        (sender.sendto if address else sender.send)(bytes([number]), *address)
        assert select.select([receiver], [], [], 10)[0]

    def step():
        number = receiver.recv(1, socket.MSG_DONTWAIT)[0]
        send(number + 1)
        return number
    send(1)
    return counting(step)


@state()
def unix_listener(folder):
    return accepts(listen(unix(), f"{folder}/socket"), f"{folder}/socket")


@state()
def unix_listener_with_a_relative_name(folder):
    return accepts(listen(unix(), f"{folder.name}/socket"), f"{folder}/socket")


@state()
def unix_listener_behind_a_link(folder):
    (folder / "real").mkdir()
    (folder / "link").symlink_to("real")
    return accepts(listen(unix(), f"{folder}/link/socket"), f"{folder}/real/socket")


@state()
def unix_listener_with_an_abstract_name(folder):
    return accepts(listen(unix(), f"\0{folder}"), f"\0{folder}")


@state()
def unix_listener_that_was_deleted(folder):
    server, client = listen(unix(), f"{folder}/socket"), unix()
    client.connect(f"{folder}/socket")
    (folder / "socket").unlink()
    counts = carries(client, server.accept()[0])

    def check():
        counts()
        assert server.getsockname() == f"{folder}/socket" and not os.listdir(folder)
    return check


@state(freezes="socket")
def unix_listener_whose_folder_was_renamed(folder):
    (folder / "old").mkdir()
    server = listen(unix(), f"{folder}/old/socket")
    (folder / "old").rename(folder / "new")
    return accepts(server, f"{folder}/new/socket")


@state(freezes="socket")
def unix_listener_that_was_renamed(folder):
    server = listen(unix(), f"{folder}/q.new")
    (folder / "q.new").rename(folder / "q")
    return accepts(server, f"{folder}/q")


@state(freezes="socket")
def unix_listener_with_only_its_other_name(folder):
    server = listen(unix(), f"{folder}/first")
    os.link(folder / "first", folder / "second")
    (folder / "first").unlink()
    return accepts(server, f"{folder}/second")


@state()
def unix_pairs_with_queued_data(folder):
    kinds = socket.SOCK_STREAM, socket.SOCK_DGRAM, socket.SOCK_SEQPACKET
    checks = [carries(*socket.socketpair(type=kind)) for kind in kinds]
    return lambda: [check() for check in checks]


@state(freezes="yet to accept")
def unix_connection_that_is_not_accepted_yet(folder):
    server, clients = listen(unix(), f"{folder}/socket"), []

    def connect():
        clients.append(unix())
        clients[-1].connect(f"{folder}/socket")

    def check():
        server.accept()[0].send(b"at last")
        assert clients.pop().recv(9) == b"at last"
        connect()
    connect()
    return check


@state(freezes="datagram")
def unix_datagram_from_a_named_sender(folder):
    server, client = unix(socket.SOCK_DGRAM), unix(socket.SOCK_DGRAM)
    server.bind(f"{folder}/server")
    client.bind(f"{folder}/client")
    client.sendto(b".", f"{folder}/server")

    def check():
        assert server.recvfrom(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)[1] == f"{folder}/client"
    return check


@state()
def descriptor_on_its_way(folder):
    (sender, receiver), (reader, writer) = socket.socketpair(), os.pipe()
    socket.send_fds(sender, [b"."], [writer])
    os.close(writer)

    def check():
        fds = socket.recv_fds(receiver, 1, 1, socket.MSG_DONTWAIT)[1]
        os.write(fds[0], b"through")
        assert os.read(reader, 9) == b"through"
        socket.send_fds(sender, [b"."], fds)
        os.close(fds[0])
    return check


@state()
def tcp_listeners(folder):
    servers = [socket.create_server((host, 0), family=family)
               for host, family in (("127.0.0.1", socket.AF_INET), ("::1", socket.AF_INET6))]
    checks = [accepts(server, server.getsockname()) for server in servers]
    return lambda: [check() for check in checks]


@state(freezes="port", forks=True)
def tcp_listener_that_has_just_closed_a_connection(folder):
    server = listen(socket.socket(), ("127.0.0.1", 0))
    check = accepts(server, server.getsockname())
    check()
    return check


@state()
def tcp_connection_with_queued_data(folder):
    server = socket.create_server(("127.0.0.1", 0))
    client = socket.create_connection(server.getsockname())
    counts = carries(client, server.accept()[0])
    return lambda: (counts(), server)


@state()
def tcp_connection_from_ipv4_to_ipv6(folder):
    with socket.create_server(("::", 0), family=socket.AF_INET6, dualstack_ipv6=True) as server:
        client = socket.create_connection(("127.0.0.1", server.getsockname()[1]))
        return carries(server.accept()[0], client)


@state(freezes="TCP connection")
def tcp_connection_that_is_not_accepted_yet(folder):
    server = socket.create_server(("127.0.0.1", 0))
    clients = [socket.create_connection(server.getsockname())]

    def check():
        server.accept()[0].send(b"at last")
        assert clients.pop().recv(9) == b"at last"
        clients.append(socket.create_connection(server.getsockname()))
    return check


@state(freezes="TCP connection")
def tcp_reply_from_a_peer_that_has_closed(folder):
    server = socket.create_server(("127.0.0.1", 0))

    def request():
        client = socket.create_connection(server.getsockname())
        with server.accept()[0] as accepted:
            accepted.send(b"reply")
        return client

    def check():
        assert clients.pop().recv(9) == b"reply"
        clients.append(request())
    clients = [request()]
    return check


def udp(family, host):
    receiver = socket.socket(family, socket.SOCK_DGRAM)
    receiver.bind((host, 0))
    return socket.socket(family, socket.SOCK_DGRAM), receiver


@state()
def udp_sockets(folder):
    pairs = [udp(socket.AF_INET, "127.0.0.1"), udp(socket.AF_INET6, "::1")]

    def check():
        for sender, receiver in pairs:
            sender.sendto(b"ping", receiver.getsockname())
            assert receiver.recv(9) == b"ping"
    return check


@state(freezes="datagram")
def udp_datagram_that_is_unread(folder):
    sender, receiver = udp(socket.AF_INET, "127.0.0.1")
    return carries(sender, receiver, receiver.getsockname())


@state(freezes="multicast")
def udp_socket_in_a_multicast_group(folder):
    sender, receiver = udp(socket.AF_INET, "239.1.2.3")
    loopback = socket.inet_aton("127.0.0.1")
    receiver.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP,
                        socket.inet_aton("239.1.2.3") + loopback)
    sender.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, loopback)

    def check():
        sender.sendto(b"all", receiver.getsockname())
        assert select.select([receiver], [], [], 10)[0] and receiver.recv(9) == b"all"
    return check


@state()
def netlink_socket(folder):
    kernel = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE)
    kernel.bind((0, 1))

    def check():
        kernel.send(struct.pack("IHHII4xi8x", 32, 18, 1, 1, 0, 1))
        assert b"lo\0" in kernel.recv(1 << 16)
    return check
