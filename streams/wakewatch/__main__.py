from wakewatch.cli.app import main

main()
