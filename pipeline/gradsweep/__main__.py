from gradsweep.cli.main import main

main()
