"""Run as a program: prints, as JSON, the login that botocore finds, or why there is none.

botocore reads the environment of its process, and the daemon's is not the client's.
"""

import json
from typing import Any

import botocore.session

# By name, since older releases lack some. Each means that the user has to log in.
_LOGGED_OUT = (
    *("SSOTokenLoadError", "UnauthorizedSSOTokenError", "TokenRetrievalError"),
    *("LoginRefreshRequired", "LoginTokenLoadError"),
)
_NO_MFA = (
    "the profile asks for an MFA code. Export its keys with `aws configure export-credentials`"
)


def found() -> dict[str, Any]:
    try:
        credentials = botocore.session.get_session().get_credentials()
        if credentials is None:
            return {"is_logged_out": True}
        keys = credentials.get_frozen_credentials()
    except EOFError:
        return {"problem": _NO_MFA, "is_logged_out": True}
    except Exception as error:
        return {"problem": str(error), "is_logged_out": type(error).__name__ in _LOGGED_OUT}
    expiry = getattr(credentials, "_expiry_time", None)  # it has no public name
    login = {"key_id": keys.access_key, "secret": keys.secret_key, "token": keys.token}
    login |= {"source": credentials.method, "expires_at": expiry and expiry.timestamp()}
    return {"login": login}


if __name__ == "__main__":
    print(json.dumps(found()))
