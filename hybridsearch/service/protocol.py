"""uvicorn's fast HTTP parser, with the limit on headers that only its slow one has."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 65_536  # the URL and the headers


class BoundedProtocol(HttpToolsProtocol):
    _head_bytes = 0  # what has come of the unfinished request, less its body

    def data_received(self, data: bytes | memoryview) -> None:
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"the URL and headers have more than {MAX_HEAD_BYTES:,} bytes, which is the limit")

    def on_body(self, body: bytes) -> None:
        self._head_bytes -= len(body)
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        super().on_message_complete()
