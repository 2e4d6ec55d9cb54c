# From `fleetkeel adopt` (format 1). `fleetkeel release` removes what is marked "adopted".

provider "fleetkeel" { # adopted
  region = "us-east-1"
}
