# yaml-language-server: $schema=../../schemas/agent-manifest.schema.json
# Two code steps, the second reading a file that the first made. Needs no model.
schemaVersion: "1.0"
id: report
variables:
  - { key: sales, type: object, value: { north: 120, south: 75, west: 210 } }
steps:
  - id: table
    type: code
    language: python
    code: |
      import csv, json, os
      sales = json.load(open(os.environ["AGENT_VARIABLES_FILE"]))["sales"]
      with open("output/sales.csv", "w", newline="") as file:
          csv.writer(file, lineterminator="\n").writerows(sales.items())
  - id: ranking
    type: code
    language: shell
    inputs: [sales.csv]
    code: sort -t, -k2 -nr input/sales.csv | tee output/ranking.csv
