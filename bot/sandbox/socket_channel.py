"""The only network channel from an agent in bubblewrap to the App."""

import asyncio
import socket


class SocketChannel:
    """A Unix socket pair, over which the supervisor passes a listener that is bound in the sandbox's network namespace.

    The App therefore serves the agent without an address on the host, and no other host process can connect.
    """

    def __init__(self) -> None:
        self._host_socket, self.guest_socket = socket.socketpair()

    async def receive_listener(self) -> socket.socket:
        loop = asyncio.get_running_loop()
        readable = asyncio.Event()
        loop.add_reader(self._host_socket, readable.set)
        try:
            await readable.wait()
        finally:
            loop.remove_reader(self._host_socket)
        _, fds, _, _ = socket.recv_fds(self._host_socket, bufsize=1, maxfds=1)
        return socket.socket(fileno=fds[0])

    def stop_command(self) -> None:
        """Kill the command. The supervisor still reports its output and its workspace."""
        self._host_socket.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self._host_socket.close()
        self.guest_socket.close()
