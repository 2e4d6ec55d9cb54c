"""The API. A function marked `@action` answers the call that it is named for."""
