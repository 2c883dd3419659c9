from yuloh.cli import main

raise SystemExit(main())
