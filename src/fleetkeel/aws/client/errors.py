"""Turns botocore's exceptions into problems that say what to do."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from botocore import exceptions
from botocore.exceptions import BotoCoreError, ClientError

from fleetkeel.core.problems import Problem, Refusal
from fleetkeel.core.rules import readiness

AWS_ERRORS = (BotoCoreError, ClientError)

CONTENTION = "ResourceContention"
_NOT_SEEN_YET = re.compile(
    "(launch template|security group).* does not exist|could not find the specified version",
    re.IGNORECASE,
)
_THROTTLED = ("Throttling", "ThrottlingException", "RequestLimitExceeded")
_DENIED = ("AccessDenied", "AccessDeniedException", "UnauthorizedOperation")
_BAD_CREDENTIALS = (
    "AuthFailure",
    "ExpiredToken",
    "ExpiredTokenException",
    "InvalidClientTokenId",
    "SignatureDoesNotMatch",
    "UnrecognizedClientException",
)
_CONNECTION_ERRORS = (exceptions.ConnectionError, exceptions.HTTPClientError)
_CREDENTIAL_ERRORS = (
    exceptions.NoCredentialsError,
    exceptions.PartialCredentialsError,
    exceptions.CredentialRetrievalError,
    exceptions.ProfileNotFound,
    exceptions.SSOError,
    exceptions.TokenRetrievalError,
)


def code(error: Exception) -> str:
    return error.response.get("Error", {}).get("Code", "") if isinstance(error, ClientError) else ""


def message(error: Exception) -> str:
    if isinstance(error, ClientError):
        return error.response.get("Error", {}).get("Message") or ""
    return str(error)


def is_invalid(error: Exception, phrase: str) -> bool:
    """Auto Scaling reports most conditions as a ValidationError that only its text tells apart."""
    return code(error) == "ValidationError" and phrase.lower() in message(error).lower()


def faults_parameter(error: Exception, name: str) -> bool:
    """Whether AWS turned a request away with words that name this parameter."""
    return was_turned_away(error) and name.lower() in message(error).lower()


def is_denied(error: Exception) -> bool:
    return code(error) in _DENIED


def is_gone(error: Exception) -> bool:
    return is_invalid(error, "not found")


def is_busy(error: Exception) -> bool:
    """The group is in the middle of something, and will take the call later."""
    return code(error) in ("ResourceInUse", "ScalingActivityInProgress")


def is_throttled(error: Exception) -> bool:
    return code(error) in _THROTTLED


def is_contended(error: Exception) -> bool:
    """Another change to the same resource is pending."""
    return code(error) == CONTENTION


def is_propagating(error: Exception) -> bool:
    """The template, or something that it names, may be too new for Auto Scaling to see."""
    return readiness.is_propagating(message(error)) or bool(_NOT_SEEN_YET.search(message(error)))


def was_retried(error: ClientError) -> bool:
    """If so, an earlier attempt may have taken effect and lost only its reply."""
    return error.response.get("ResponseMetadata", {}).get("RetryAttempts", 0) > 0


def is_transient(error: Exception) -> bool:
    """Whether it outlasted botocore's retries but may still pass. A write may have landed."""
    if isinstance(error, ClientError):
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        return status >= 500 or status == 429 or is_throttled(error)
    return isinstance(error, _CONNECTION_ERRORS)


def will_pass(error: Exception) -> bool:
    return is_transient(error) or is_busy(error)


def was_turned_away(error: Exception) -> bool:
    """Whether a single attempt at a write is sure to have had no effect."""
    if not isinstance(error, ClientError):
        return False
    return error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 500) < 500


def may_have_landed(error: Exception) -> bool:
    return is_transient(error) or (isinstance(error, ClientError) and was_retried(error))


def explain(error: BotoCoreError | ClientError) -> Problem:
    if isinstance(error, ClientError):
        return _explain_reply(error)
    if isinstance(error, _CREDENTIAL_ERRORS):
        return Problem(
            "No usable AWS credentials",
            f"{error}. Set AWS_PROFILE or the AWS_ACCESS_KEY_ID variables, log in again if you "
            'use SSO, or give credentials in the provider "fleetkeel" block.',
        )
    if isinstance(error, exceptions.MissingDependencyException):
        return Problem(
            "No usable AWS credentials",
            "A profile from `aws login` needs botocore[crt]. Pass its credentials on with "
            '`eval "$(aws configure export-credentials --format env)"`. Or, if Fleetkeel runs on '
            'your Python, add that with `pipx inject fleetkeel "botocore[crt]"` or '
            '`uv tool install --with "botocore[crt]"`.',
        )
    if "Invalid header value" in str(error):  # The rest of that message is the secret itself.
        detail = "A key or token holds a line break. If it comes from a file, use trimspace()."
        return Problem("No usable AWS credentials", detail)
    if isinstance(error, _CONNECTION_ERRORS):
        without_passwords = re.sub(r"//[^/@\s]*@", "//", str(error))
        return Problem(
            "Cannot reach AWS",
            f"{without_passwords}. Check the network, the region, any proxy or CA bundle, and "
            "AWS_ENDPOINT_URL or the provider's endpoints.",
        )
    return Problem("Cannot call AWS", f"{error}. Correct that setting and try again.")


def _explain_reply(error: ClientError) -> Problem:
    action = dict(error.response).get("IamAction", error.operation_name)
    said = f"{code(error)}: {message(error).rstrip('.')}."
    if is_denied(error):
        return Problem(
            "Access denied",
            f"These credentials may not call {action}. {said} Allow that action; "
            "docs/reference/access.md has the whole policy.",
        )
    if code(error) in _BAD_CREDENTIALS:
        return Problem("No usable AWS credentials", f"{said} Renew them and try again.")
    if code(error) == "InstanceRefreshInProgress":
        detail = f"{action} failed. {said} Apply again when the refresh has ended."
        return Problem("Another instance refresh is running", detail)
    if is_transient(error):
        return Problem(
            "AWS is throttling or failing",
            f"{action} kept failing. {said} Try again, with a higher max_retries if it persists.",
        )
    return Problem("AWS refused the request", f"{action} failed. {said} Correct it and try again.")


@contextmanager
def explained() -> Iterator[None]:
    """Raises whatever botocore raises inside it as a Refusal."""
    try:
        yield
    except AWS_ERRORS as error:
        raise Refusal(explain(error)) from error
