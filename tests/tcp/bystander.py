"""Runs a job inside two-networks, while playing the part that the first argument names.

Rank 0 is on east and listens at port 20000. Rank 1 is on west, and calls it.
"""
import ctypes
import os
import socket
import subprocess
import sys

PORT = 20000
GREETING_BYTES = 32


def enter(host: str) -> None:
    with open(f"/run/netns/{host}") as namespace:
        assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0


def ip(host: str, *commands: str) -> None:
    enter(host)
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands) + "\n", text=True, check=True)


def start_job() -> "subprocess.Popen[bytes]":
    os.environ["RCOLL_TCP_PORTS"] = f"{PORT}-{PORT + 1}"
    return subprocess.Popen(sys.argv[2:])


def listen(host: str, address: str) -> socket.socket:
    enter(host)
    return socket.create_server((address, PORT))


def relay(greeting: bytes, host: str, source: "tuple[str, int]", target: "tuple[str, int]") -> None:
    enter(host)
    with socket.create_connection(target, source_address=source) as line:
        line.sendall(greeting)
        print("admitted" if line.recv(GREETING_BYTES) else "turned away", flush=True)


def third_host() -> socket.socket:
    """Moves west's end of the fast network, so that east's address there leads to a third host."""
    subprocess.run(["ip", "netns", "add", "north"], check=True)
    ip("west", "address flush dev fast", "link add name other type veth peer name other netns north",
       "address add 203.0.113.2/24 dev other", "link set dev other up")
    ip("north", "address add 203.0.113.1/24 dev other", "link set dev other up")
    return listen("north", "203.0.113.1")


def wrong_listener() -> int:
    """Hears the call that was meant for rank 0, and tries it at both ranks and on the caller itself."""
    listener = third_host()
    # This keeps both ranks in init until every trial is over.
    ip("west", "route add unreachable 198.51.100.1/32")
    job = start_job()
    caller, (_, port) = listener.accept()
    greeting = caller.recv(GREETING_BYTES, socket.MSG_WAITALL)
    relay(greeting, "east", ("203.0.113.1", port), ("203.0.113.1", PORT))
    relay(greeting, "east", ("198.51.100.1", port), ("203.0.113.1", PORT))
    relay(greeting, "west", ("198.51.100.2", 0), ("198.51.100.2", PORT + 1))
    ip("west", "route delete unreachable 198.51.100.1/32")
    listener.close()
    caller.sendall(greeting)
    return job.wait()


def silent_listener() -> int:
    """Takes the calls that were meant for rank 0, and never answers."""
    with third_host():
        return start_job().wait()


def bridge_listener() -> int:
    """Relays a call over a connection with the very same addresses and ports, on the other host."""
    listener = listen("west", "192.0.2.1")
    job = start_job()
    caller, source = listener.accept()
    relay(caller.recv(GREETING_BYTES, socket.MSG_WAITALL), "east", source, ("192.0.2.1", PORT))
    listener.close()
    caller.close()
    return job.wait()


def mute_name_server() -> int:
    """Takes east's queries, and never answers."""
    enter("east")
    server = socket.socket(type=socket.SOCK_DGRAM)
    server.bind(("127.0.0.1", 53))
    enter("west")
    status = start_job().wait()
    print("asked" if b"east" in server.recv(512, socket.MSG_DONTWAIT) else "not asked")
    return status


if __name__ == "__main__":
    parts = [wrong_listener, silent_listener, bridge_listener, mute_name_server]
    sys.exit({part.__name__: part for part in parts}[sys.argv[1]]())
