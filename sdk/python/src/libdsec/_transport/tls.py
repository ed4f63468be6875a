"""Connections over TLS. Imported on first use, since a worker's Python may lack `ssl`."""

from __future__ import annotations

import functools
import socket
import ssl

from .._errors import InvalidRequest, PlatformFault
from .connection import CLOSED_EARLY, Connection, Dropped
from .endpoint import Endpoint

_RECORD_BYTES = 16 << 10
_PIECE_BYTES = 256 << 10
_NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE", "PACKET_LENGTH_TOO_LONG")


@functools.lru_cache(maxsize=16)
def context_for(ca_pem: str | None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Verifies the chain and the host's name.
    context.options |= ssl.OP_NO_RENEGOTIATION  # So a write never has to read.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # The file may hold an intermediate.
    if ca_pem is None:
        context.load_default_certs()
        return context
    try:
        context.load_verify_locations(cadata=ca_pem)
    except ssl.SSLError as error:
        raise InvalidRequest(f"ca_file or DSEC_CA_FILE has a broken certificate: {error}") from None
    return context


def mismatch(endpoint: Endpoint, error: BaseException | None) -> PlatformFault | None:
    """The error for a handshake that would fail again in the same way, or else None."""
    if isinstance(error, ssl.SSLCertVerificationError):
        trusted = "the system's CAs" if endpoint.ca_pem is None else "the given CAs"
        return PlatformFault(
            f"cannot verify the certificate of {endpoint.url} with {trusted}: "
            f"{error.verify_message.rstrip('.')}; it must be valid for the URL's host, and "
            "signed by a CA in ca_file= or DSEC_CA_FILE"
        )
    if isinstance(error, ssl.SSLError) and error.reason in _NOT_TLS:
        return PlatformFault(f"the server at {endpoint.url} does not speak TLS: try http://")
    return None


class TlsConnection(Connection):
    """OpenSSL sees only buffers, and never the socket.

    So closing, in a forked child too, sends nothing; another thread may `interrupt`; and a refusal
    can still be read after a failed send. Replies carry their length, so close_notify is needless.
    """

    def __init__(self, sock: socket.socket, endpoint: Endpoint, watched: bool) -> None:
        super().__init__(sock, endpoint, watched)
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context_for(endpoint.ca_pem).wrap_bio(
            self._incoming, self._outgoing, server_hostname=endpoint.address[0]
        )
        self._ended = False

    async def shake_hands(self) -> None:
        """Raises OSError or Broken."""
        while True:
            try:
                self._tls.do_handshake()
                break
            except ssl.SSLWantReadError:
                await super().send(self._outgoing.read())
            self._incoming.write(await super()._receive(_RECORD_BYTES))
        await super().send(self._outgoing.read())

    def is_quiet(self) -> bool:
        # What has arrived may be only a session ticket.
        try:
            while not (self._decrypt(1) or self._ended):
                if not (data := self._socket.recv(_RECORD_BYTES)):
                    break
                self._incoming.write(data)
        except (OSError, Dropped) as error:
            return isinstance(error, BlockingIOError)
        return False

    async def send(self, data: bytes | memoryview) -> None:
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[self._tls.write(rest[:_PIECE_BYTES]) :]
            except ssl.SSLError as error:
                raise Dropped(f"TLS failed: {error}") from None
            await super().send(self._outgoing.read())

    async def _receive(self, limit: int) -> bytes:
        # Decrypting comes first: the socket does not signal what has already left it.
        while not (data := self._decrypt(limit)):
            if self._ended:
                raise Dropped(CLOSED_EARLY)
            self._incoming.write(await super()._receive(max(_RECORD_BYTES, limit)))
        return data

    def _decrypt(self, limit: int) -> bytes:
        pieces = []
        try:
            while limit and not self._ended:
                piece = self._tls.read(min(limit, _RECORD_BYTES))
                self._ended = not piece
                pieces.append(piece)
                limit -= len(piece)
        except ssl.SSLWantReadError:
            pass
        except ssl.SSLError as error:
            self._ended = True
            if not pieces and not isinstance(error, ssl.SSLZeroReturnError):
                raise Dropped(f"TLS failed: {error}") from None
        return b"".join(pieces)
