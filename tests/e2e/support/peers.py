"""Programs with which the members of a group serve and probe each other. They need Python."""

# Answers TCP and UDP at a port with its own label and the caller's address.
_SERVE = """
import select, socket, sys
label, host, port = sys.argv[1], sys.argv[2], int(sys.argv[3])
udp = socket.socket(type=socket.SOCK_DGRAM)
udp.bind((host, port))
tcp = socket.create_server((host, port))
open(f"/tmp/serving-{port}", "w").close()
while True:
    if tcp in select.select([tcp, udp], [], [])[0]:
        connection, peer = tcp.accept()
        connection.sendall(f"{label} {peer[0]}".encode())
        connection.close()
    else:
        peer = udp.recvfrom(100)[1]
        udp.sendto(f"{label} {peer[0]}".encode(), peer)
"""

_ASK = """
import socket, sys
for target in sys.argv[1:]:
    protocol, host, port = target.split(":")
    link = socket.socket(type=socket.SOCK_DGRAM if protocol == "udp" else socket.SOCK_STREAM)
    link.settimeout(60)
    try:
        link.connect((host, int(port)))
        if protocol == "udp":
            link.send(b"?")
        print(link.recv(100).decode())
    except socket.gaierror:
        print("unknown")
    except ConnectionRefusedError:
        print("refused")
    except ConnectionResetError:
        print("denied")
"""


def serve(label, port=7000, host="0.0.0.0"):
    return ["python3", "-Sc", _SERVE, label, host, str(port)]


def is_serving(port=7000):
    return ["test", "-e", f"/tmp/serving-{port}"]


def asking(*targets):
    """A target is PROTOCOL:HOST:PORT."""
    return ["python3", "-Sc", _ASK, *targets]


async def ask(sandbox, *targets):
    """For each target: "LABEL ADDRESS", "unknown", "refused", or the gateway's "denied"."""
    return (await sandbox.exec(asking(*targets), check=True)).stdout.splitlines()


async def who(sandbox, *hosts, port=7000):
    """The same over TCP, without the addresses."""
    answers = await ask(sandbox, *(f"tcp:{host}:{port}" for host in hosts))
    return [answer.split()[0] for answer in answers]
