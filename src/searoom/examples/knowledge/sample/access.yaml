# Tern & Tackle is an invented company. A file that no rule covers is closed to all.
rules:
  - files: [handbook/, it/, travel/]
    everyone: true
  - files: hr/
    roles: [hr]
  - files: finance/
    roles: [finance]
    users: [ingrid]
