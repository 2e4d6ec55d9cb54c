from fleetkeel.cli.entry import main

main()
