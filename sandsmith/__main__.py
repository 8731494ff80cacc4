from sandsmith.cli import main

main()
