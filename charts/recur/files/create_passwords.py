"""Creates the Secret with MongoDB's password, unless it exists.

This runs in the cluster, before mongod, so that rendering the chart needs nothing random.
Arguments: the Secret's name, and the folder with the ServiceAccount's credentials.
"""

import json
import os
import secrets
import ssl
import sys
from http import HTTPStatus
from http.client import HTTPSConnection
from pathlib import Path

name, account = sys.argv[1], Path(sys.argv[2])
namespace, token = ((account / file).read_text().strip() for file in ("namespace", "token"))
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
tls.load_verify_locations(account / "ca.crt")
host, port = os.environ["KUBERNETES_SERVICE_HOST"], int(os.environ["KUBERNETES_SERVICE_PORT"])

# It has no labels, by which Argo CD would take it for a stray part of the application and prune it.
secret = {"metadata": {"name": name}, "stringData": {"password": secrets.token_hex(24)}}
headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
api = HTTPSConnection(host, port, context=tls, timeout=30)
api.request("POST", f"/api/v1/namespaces/{namespace}/secrets", json.dumps(secret), headers)
answer = api.getresponse()
if answer.status == HTTPStatus.CREATED:
    print(f"created the Secret {name}")
elif answer.status == HTTPStatus.CONFLICT:
    print(f"the Secret {name} exists")
else:
    sys.exit(f"cannot create the Secret {name}: {answer.status} {answer.read().decode()}")
