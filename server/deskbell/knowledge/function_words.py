"""Words that say nothing of what a question is about.

A small site cannot tell them from rare words by counting.
Published stop lists will not do: they hold "open" and "help".
"""

FUNCTION_WORDS = {
    "de": """aber alle als also am an auch auf aus bei beim bin bis bist bitte da dann darf das dass dein deine dem den
        denn der des dich die diese diesem diesen dieser dieses dir doch dort du durch dürfen eigentlich ein eine einem
        einen einer eines er es etwas euch euer eure für gab geben gibt habe haben habt hallo hat hatte hier ich ihm ihn
        ihnen ihr ihre ihrem ihren ihrer im in ins ist ja kann kannst können könnt könnte mal man mein meine meinem
        meinen meiner mich mir mit möchte muss müssen nach noch ob oder schon sein seid seine sich sie sind so soll über
        um und uns unser unsere unseren viel viele vom von wann war waren warum was welche welchem welchen welcher
        welches wenn wer werden wie wieso wieviel wir wird wo wurde wurden würde zu zum zur""",
    "en": """a about also am an and any anything are as at be been but by can could d did do does for from get had has
        have he hello her here hi him his how i if in into is it its just ll m many may me much must my of on or our
        please re s shall she should so some t tell than that the their them then there these they this those to us ve
        was we were what when where which who whom whose why will with would you your""",
    "es": """a al algo como cómo con cuál cuáles cuando cuándo cuánto cuánta cuántos cuántas de del donde dónde el ella
        en es esta está están este favor fue ha han hay hola la las le lo los me mi mis nos o para pero podemos por
        puede pueden puedo que qué quién se si son su sus te tiene tienen tu un una unas unos usted ustedes y yo""",
    "fr": """a à ai au aux avec avez bonjour c ce ces cet cette combien comment d dans de des du elle en est et été êtes
        il ils j je l la le les leur m ma mais me mes mon nos notre nous on ont ou où par peut peux plaît pour pourquoi
        pouvez puis qu quand que quel quelle quelles quels qui quoi s sa se ses si son sont sur t tu un une vos votre
        vous y""",
    "zh": "可以 能否 是否 请问 什么 怎么 如何 哪里 哪儿 多少 你们 我们 你好 您好 一下 这个 那个",
}

# They are no key words, but they tell "When is the concert?" from "Where is the concert?".
QUESTION_WORDS = {
    "de": ("wann|uhrzeit", "wo|wohin", "wer", "warum|wieso", "wie ?viel|wie teuer", "wie lange"),
    "en": ("when|what time", "where", "who", "why", "how much", "how long"),
    "es": ("cuándo|qué hora", "dónde", "quién", "por qué", "cuánto"),
    "fr": ("quand|quelle heure", "où", "pourquoi", "combien"),
}
