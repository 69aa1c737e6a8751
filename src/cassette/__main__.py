from cassette.cli.main import main

main()
