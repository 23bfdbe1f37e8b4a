"""Usage: paced-link.py HOST:PORT BYTES_PER_SECOND ADDRESS...

Carries connections to HOST:PORT at that rate each, in each direction. It prints its port, and then
the address that each connection came to. It runs on the cores that it measures, so it splices: a
relay in Node takes a third of two cores at 150 MB/s.
"""
import contextlib
import fcntl
import os
import socket
import sys
import threading
import time

STEP_BYTES = 256 * 1024
# Makes up for sleeps that end late.
CREDIT_SECONDS = 0.02

host, far_port = sys.argv[1].split(":")
rate = float(sys.argv[2])


def carry(source, target):
    pipe_out, pipe_in = os.pipe()
    fcntl.fcntl(pipe_in, fcntl.F_SETPIPE_SZ, STEP_BYTES)
    free_at = 0
    with contextlib.suppress(OSError):
        while left := os.splice(source.fileno(), pipe_in, STEP_BYTES):
            free_at = max(free_at, time.monotonic() - CREDIT_SECONDS) + left / rate
            while left:
                left -= os.splice(pipe_out, target.fileno(), left)
            time.sleep(max(free_at - time.monotonic(), 0))
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)
    os.close(pipe_out)
    os.close(pipe_in)


def start(work, *values):
    threading.Thread(target=work, args=values, daemon=True).start()


def serve(server):
    while True:
        near = server.accept()[0]
        far = socket.create_connection((host, int(far_port)))
        os.write(1, f"{server.getsockname()[0]}\n".encode())
        for source, target in (near, far), (far, near):
            source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            start(carry, source, target)


port = 0
for address in sys.argv[3:]:
    listening = socket.create_server((address, port))
    port = listening.getsockname()[1]
    start(serve, listening)
print(port, flush=True)
# It ends with whoever started it.
sys.stdin.read()
