"""The TLS settings of a connection to an API server."""

import ssl
from typing import Any

from placement.kube.credentials import Configuration


class _Context(ssl.SSLContext):
    """Carries tls-server-name itself, as the SOCKS connector drops the name that a request gives."""

    server_name: str | None = None

    def wrap_bio(self, *arguments: Any, **options: Any) -> ssl.SSLObject:
        options["server_hostname"] = self.server_name or options.get("server_hostname")
        return super().wrap_bio(*arguments, **options)


def client_context(configuration: Configuration) -> ssl.SSLContext:
    context = _Context(ssl.PROTOCOL_TLS_CLIENT)
    context.server_name = configuration.tls_server_name
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # kubectl also trusts an authority that is not a root
    if not configuration.verify_ssl:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    elif configuration.ssl_ca_cert:
        context.load_verify_locations(configuration.ssl_ca_cert)
    else:
        context.load_default_certs()
    if configuration.cert_file:
        context.load_cert_chain(configuration.cert_file, configuration.key_file)
    return context
