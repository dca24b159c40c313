# streamkws serve --config config/streamkws.yaml
# docs/reference/configuration.md describes every key.

keywords:
  - hey computer
  - turn on the lights
  - {phrase: kubectl, sounds_like: cube control, fa_per_hour: 1}

sources:
  - name: desk
    type: microphone
    # device: USB       # words from its name; without this, the system's default
    # profile: me       # keeps what it learns of your voice; without this, nothing is stored
    # adapt: false      # learns nothing
  # - {name: line, type: rtp, listen: "127.0.0.1:40000"}
  # - {name: pbx, type: audiosocket, listen: "127.0.0.1:9092", max_streams: 200}
  # - {name: menu, type: audiosocket, listen: 9093, dtmf: true}   # publishes key presses too

fa_per_hour: 0.2        # false alarms accepted per keyword and hour of continuous speech
verifier: auto          # or on, off

events:
  publish: tcp://127.0.0.1:5556

# metrics: 9464         # for Prometheus, on loopback
# clips: {max_mb: 100}  # keeps the audio of the latest detections
