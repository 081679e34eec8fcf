"""The benchmark's broker."""

import re

from delay import DelayingProxy

from harness.kafka import Kafka
from harness.ports import reserve_ports

ROUND_TRIP_SECONDS = 0.05


class Broker(Kafka):
    """Has one more listener, FAR, which it advertises at the port of a proxy that delays."""

    def _configure(self, controller_port: int) -> None:
        super()._configure(controller_port)
        [port] = reserve_ports(1)
        self.proxy = DelayingProxy(port, ROUND_TRIP_SECONDS / 2)
        self.addresses["FAR"] = self.proxy.address
        file = self.folder / "server.properties"
        settings = file.read_text()
        for name, entry in [
            ("listeners", f"FAR://127.0.0.1:{port}"),
            ("advertised.listeners", f"FAR://{self.proxy.address}"),
            ("listener.security.protocol.map", "FAR:PLAINTEXT"),
        ]:
            settings = re.sub(rf"(?m)^{name}=.*", rf"\g<0>,{entry}", settings)
        file.write_text(settings)
