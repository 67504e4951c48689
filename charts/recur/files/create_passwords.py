"""Creates each Secret with a password for MongoDB, unless it exists.

This runs in the cluster, before mongod, so that rendering the chart needs nothing random.
Arguments: the folder with the ServiceAccount's credentials, and the Secrets' names.
"""

import json
import os
import secrets
import ssl
import sys
from http import HTTPStatus
from http.client import HTTPSConnection
from pathlib import Path

account, names = Path(sys.argv[1]), sys.argv[2:]
namespace, token = ((account / file).read_text().strip() for file in ("namespace", "token"))
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # the cluster's authority may be an intermediate
tls.load_verify_locations(account / "ca.crt")
host, port = os.environ["KUBERNETES_SERVICE_HOST"], int(os.environ["KUBERNETES_SERVICE_PORT"])
headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
api = HTTPSConnection(host, port, context=tls, timeout=30)

for name in names:
    # It has no labels, by which Argo CD would take it for a stray part of the application and prune it.
    secret = {"metadata": {"name": name}, "stringData": {"password": secrets.token_hex(24)}}
    api.request("POST", f"/api/v1/namespaces/{namespace}/secrets", json.dumps(secret), headers)
    answer = api.getresponse()
    body = answer.read().decode()
    if answer.status == HTTPStatus.CREATED:
        print(f"created the Secret {name}")
    elif answer.status == HTTPStatus.CONFLICT:
        print(f"the Secret {name} exists")
    else:
        sys.exit(f"cannot create the Secret {name}: {answer.status} {body}")
