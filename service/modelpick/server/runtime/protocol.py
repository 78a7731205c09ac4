"""HTTP/1.1 that ignores an offer to upgrade. Java's client makes one by default, and httptools then drops the body."""

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class WithoutUpgrades(HttpToolsProtocol):
    def on_headers_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        """uvicorn copies each chunk twice, and stops reading after each. One that is taken at once needs neither."""
        if self.cycle.body or self.cycle.response_complete:
            super().on_body(body)
        else:
            self.cycle.body = body  # type: ignore[assignment]
            self.cycle.message_event.set()

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        while True:
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserUpgrade as upgrade:
                if (method := self.parser.get_method()) == b"CONNECT":
                    break
                # Parse the request again without the offer.
                start = b"%s %s HTTP/%s\r\n" % (method, self.url, self.parser.get_http_version().encode())
                headers = b"".join(b"%s: %s\r\n" % header for header in self.headers if header[0] != b"upgrade")
                data = start + headers + b"\r\n" + data[upgrade.args[0] :]
                self.parser = httptools.HttpRequestParser(self)
                self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn does
            except httptools.HttpParserError:
                break
        self.send_400_response("Invalid HTTP request received.")
