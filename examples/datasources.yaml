# One source of each format. The hosts are placeholders; docs/datasources.md explains each key.
version: 1
sources:
  - id: rates
    name: Exchange rates
    collector: fx
    endpoint: https://api.example.com/v1/rates?base=EUR
    interval: 5m
    headers:
      Authorization: Bearer ${RATES_TOKEN}
    trusted_domains: [example.com]
    docs: [https://developer.example.com/changelog]
    risk: high
    profile:
      format: json
      content_types: [application/json]
      items: data[]
      fields:
        base: string
        data[].code: string
        data[].rate: number
        data[].note: string?
      min_items: 20
      max_latency: 2s

  - id: stations
    collector: weather
    endpoint: https://data.example.org/2026/stations.csv
    interval: 6h
    kind: download
    risk: low
    profile:
      format: csv
      fields: {station: any, latitude: number, longitude: number}
      min_items: 500

  - id: advisories
    collector: security
    endpoint: https://example.net/advisories.rss
    profile:
      format: rss
      fields: [title, link, pubDate]
      min_items: 1

  - id: prices
    collector: shop
    endpoint: https://shop.example.com/prices
    interval: 1h
    kind: scraped
    profile:
      format: html
      items: "#products .card"
      selectors: ["#products .card .price"]
      min_items: 10
