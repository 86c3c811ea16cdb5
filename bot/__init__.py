"""Skill Referee. `bot.review.service` is the whole review; `bot.gate.compare` is the gate for your own runner."""
