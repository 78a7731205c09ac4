"""modelpick: which model should I use, and how sure can I be?"""
